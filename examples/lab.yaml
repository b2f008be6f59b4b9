# A datacenter for --simulate. docs/lab-files.md has every key.
name: shop
hosts:
  - {name: oak, memoryGiB: 128, cpus: 32, sockets: 2}
  - {name: elm, memoryGiB: 96, cpus: 32, sockets: 2}
  - {name: ash, memoryGiB: 64, cpus: 16, numaNodes: 2}
  - {name: yew, memoryGiB: 64, cpus: 16, state: maintenance}
storages:
  - {name: tank, type: rbd, shared: true, content: [images]}
  - {name: local, type: dir, content: [iso]}
guests:
  - vmid: 800
    host: oak
    config:
      name: node-image
      template: 1
      tags: k8s
      agent: 1
      memory: 2048
      cores: 2
      scsi0: tank:base-800-disk-0,size=10G
      net0: virtio=BC:24:11:00:08:00,bridge=vmbr0
  - vmid: 201
    host: oak
    config: {name: orders-db, memory: 51200, cores: 8, numa: 1, numa0: "cpus=0-7,hostnodes=0,memory=51200,policy=bind"}
  - {vmid: 202, host: elm, config: {name: search, memory: 16384, cores: 4}}
  - {vmid: 203, host: ash, status: stopped, config: {name: staging, memory: 32768, cores: 4}}
