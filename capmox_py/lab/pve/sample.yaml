# The sample datacenter. Its guests leave room for fourteen 16 GiB VMs: five on pve1, six on pve2 and three on pve3.
name: sample
hosts:
  - {name: pve1, memoryGiB: 128, cpus: 48, sockets: 2}
  - {name: pve2, memoryGiB: 128, cpus: 48, sockets: 2}
  - {name: pve3, memoryGiB: 96, cpus: 32, numaNodes: 2}
  - {name: pve4, memoryGiB: 192, cpus: 64, sockets: 2, state: maintenance}
storages:
  - {name: ceph, type: rbd, shared: true, content: [images, rootdir], sizeGiB: 12288, usedGiB: 2900}
  - {name: local-lvm, type: lvmthin, content: [images, rootdir], sizeGiB: 1700, usedGiB: 120}
  - {name: local, type: dir, content: [iso, vztmpl, backup], sizeGiB: 94, usedGiB: 11}
pciMappings:
  - {name: gpu, devices: {pve3: 1}}
guests:
  - vmid: 9000
    host: pve1
    config:
      name: kubernetes-template
      template: 1
      tags: k8s;ubuntu
      ostype: l26
      machine: q35
      cores: 2
      memory: 4096
      agent: enabled=1
      scsihw: virtio-scsi-single
      scsi0: ceph:base-9000-disk-0,discard=on,iothread=1,size=20G
      boot: order=scsi0
      net0: virtio=BC:24:11:5A:23:28,bridge=vmbr0
  - vmid: 110
    host: pve1
    config:
      name: postgres
      onboot: 1
      cores: 12
      memory: 40960
      numa: 1
      numa0: cpus=0-11,hostnodes=0,memory=40960,policy=bind
      scsi0: ceph:vm-110-disk-0,size=500G
  - vmid: 120
    host: pve2
    config: {name: gitlab, onboot: 1, cores: 8, memory: 24576, scsi0: "ceph:vm-120-disk-0,size=250G"}
  - vmid: 121
    host: pve2
    type: lxc
    config: {hostname: resolver, onboot: 1, cores: 1, memory: 512}
  - vmid: 130
    host: pve3
    status: stopped
    config: {name: windows-test, cores: 8, memory: 36864, scsi0: "local-lvm:vm-130-disk-0,size=120G"}
