//! Whether this is a virtual machine, and whose.

use std::fs;

/// The hypervisor's name for itself. `None` on real hardware, and under one that hides.
pub fn name() -> Option<String> {
    by_cpuid().or_else(by_firmware)
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
fn by_cpuid() -> Option<String> {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::__cpuid;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::__cpuid;

    const IS_GUEST: u32 = 1 << 31;
    let leaf = (__cpuid(1).ecx & IS_GUEST != 0).then(|| __cpuid(0x4000_0000))?;
    let signature = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes);
    let signature = String::from_utf8_lossy(signature.as_flattened());
    let name = match signature.trim_matches(['\0', ' ']) {
        "KVMKVMKVM" | "Linux KVM Hv" => "KVM",
        "TCGTCGTCGTCG" => "QEMU",
        "Microsoft Hv" => "Hyper-V",
        "VMwareVMware" => "VMware",
        "VBoxVBoxVBox" => "VirtualBox",
        "XenVMMXenVMM" => "Xen",
        "bhyve bhyve" => "bhyve",
        "" => "an unnamed hypervisor",
        other => other,
    };
    Some(name.to_owned())
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
fn by_cpuid() -> Option<String> {
    None
}

fn by_firmware() -> Option<String> {
    const CLUES: [(&str, &str, &str); 8] = [
        ("/sys/hypervisor/type", "xen", "Xen"),
        ("/proc/device-tree/hypervisor/compatible", "kvm", "KVM"),
        ("/proc/device-tree/compatible", "linux,dummy-virt", "QEMU"),
        ("/sys/class/dmi/id/product_name", "KVM", "KVM"),
        ("/sys/class/dmi/id/product_name", "Virtual Machine", "Hyper-V"),
        ("/sys/class/dmi/id/product_name", "Apple Virtualization", "Apple Virtualization"),
        ("/sys/class/dmi/id/sys_vendor", "QEMU", "QEMU"),
        ("/sys/class/dmi/id/sys_vendor", "VMware", "VMware"),
    ];
    CLUES.into_iter().find_map(|(path, clue, name)| {
        fs::read_to_string(path).ok()?.contains(clue).then(|| name.to_owned())
    })
}
