# The datacenter of docs/forecasts.md: four hosts, and a copy of the template on two of them.
hosts:
  - {name: pve1, memoryGiB: 128, cpus: 32}
  - {name: pve2, memoryGiB: 128, cpus: 32}
  - {name: pve3, memoryGiB: 96, cpus: 32}
  - {name: pve4, memoryGiB: 64, cpus: 16}
storages:
  - {name: ceph, type: rbd, content: [images]}
  - {name: local, type: dir, content: [iso]}
guests:
  - {vmid: 9000, host: pve1, config: {template: 1, tags: k8s, agent: 1, scsi0: "ceph:base-9000-disk-0,size=10G"}}
  - {vmid: 9001, host: pve3, config: {template: 1, tags: k8s, agent: 1, scsi0: "ceph:base-9001-disk-0,size=10G"}}
  - {vmid: 100, host: pve1, config: {name: orders-db, memory: 49152, cores: 8}}
