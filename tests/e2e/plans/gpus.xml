<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" cpuset="0xffff" complete_cpuset="0xffff" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0xffff" allowed_nodeset="0x3">
 <object type="Package" os_index="0" cpuset="0xff" complete_cpuset="0xff" nodeset="0x1" complete_nodeset="0x1">
  <object type="NUMANode" os_index="0" cpuset="0xff" complete_cpuset="0xff" nodeset="0x1" complete_nodeset="0x1" local_memory="68719476736"/>
  <object type="Core" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="6" cpuset="0x40" complete_cpuset="0x40" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="6" cpuset="0x40" complete_cpuset="0x40" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Core" os_index="7" cpuset="0x80" complete_cpuset="0x80" nodeset="0x1" complete_nodeset="0x1">
   <object type="PU" os_index="7" cpuset="0x80" complete_cpuset="0x80" nodeset="0x1" complete_nodeset="0x1"/>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[80-8f]">
   <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0302 [10de:20b0] [10de:0000] a1"/>
   <object type="PCIDev" pci_busid="0000:82:00.0" pci_type="0302 [10de:20b0] [10de:0000] a1"/>
   <object type="PCIDev" pci_busid="0000:83:00.0" pci_type="0207 [15b3:101b] [15b3:0000] 00">
    <object type="OSDev" name="mlx5_2" osdev_type="3"/>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0xff00" complete_cpuset="0xff00" nodeset="0x2" complete_nodeset="0x2">
  <object type="NUMANode" os_index="1" cpuset="0xff00" complete_cpuset="0xff00" nodeset="0x2" complete_nodeset="0x2" local_memory="68719476736"/>
  <object type="Core" os_index="8" cpuset="0x100" complete_cpuset="0x100" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="8" cpuset="0x100" complete_cpuset="0x100" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="9" cpuset="0x200" complete_cpuset="0x200" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="9" cpuset="0x200" complete_cpuset="0x200" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="10" cpuset="0x400" complete_cpuset="0x400" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="10" cpuset="0x400" complete_cpuset="0x400" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="11" cpuset="0x800" complete_cpuset="0x800" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="11" cpuset="0x800" complete_cpuset="0x800" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="12" cpuset="0x1000" complete_cpuset="0x1000" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="12" cpuset="0x1000" complete_cpuset="0x1000" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="13" cpuset="0x2000" complete_cpuset="0x2000" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="13" cpuset="0x2000" complete_cpuset="0x2000" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="14" cpuset="0x4000" complete_cpuset="0x4000" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="14" cpuset="0x4000" complete_cpuset="0x4000" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Core" os_index="15" cpuset="0x8000" complete_cpuset="0x8000" nodeset="0x2" complete_nodeset="0x2">
   <object type="PU" os_index="15" cpuset="0x8000" complete_cpuset="0x8000" nodeset="0x2" complete_nodeset="0x2"/>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-1f]">
   <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0302 [10de:20b0] [10de:0000] a1"/>
   <object type="PCIDev" pci_busid="0000:12:00.0" pci_type="0207 [15b3:101b] [15b3:0000] 00">
    <object type="OSDev" name="mlx5_0" osdev_type="3"/>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-2f]">
   <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0302 [10de:20b0] [10de:0000] a1"/>
   <object type="PCIDev" pci_busid="0000:22:00.0" pci_type="0207 [15b3:101b] [15b3:0000] 00">
    <object type="OSDev" name="mlx5_1" osdev_type="3"/>
   </object>
  </object>
 </object>
</object>
</topology>
