# shellcheck shell=bash
# What the scripts that boot emulated guests share. Source it. It needs Debian 12.

# Everything fetched or built for the guests is kept here, and can be deleted at any time.
LAB=${PERFMON_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/perfmon-lab}
mkdir -p "$LAB/root"

# No network, no display, and the console on the standard streams. A reboot ends the emulator.
# shellcheck disable=SC2034
QEMU_OPTIONS=(-L "$LAB/root/usr/share/qemu" -accel tcg -nic none -display none -monitor none
    -serial stdio -no-reboot)

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    as_root apt-get update -qq >&2 &&
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# unpack_packages PACKAGE...: unpacks them under $LAB/root, once, without installing them.
unpack_packages() (
    mkdir -p "$LAB/packages" && cd "$LAB/packages" || exit
    exec 9>lock && flock 9 || exit
    for package; do
        [[ -e $package.unpacked ]] && continue
        apt-get download -qq "$package" >&2 ||
            { as_root apt-get update -qq && apt-get download -qq "$package"; } >&2 || exit
        dpkg -x "$package"_*.deb "$LAB/root" && rm "$package"_*.deb && touch "$package.unpacked" ||
            exit
    done
)

# unpack_qemu arm|ppc: puts that family's emulators in $LAB/root/usr/bin. Installing them instead
# would make apt remove any QEMU tools of another version.
unpack_qemu() {
    install_packages libfdt1 libcapstone4 libibverbs1 librdmacm1 libpmem1 libslirp0 libvdeplug2 \
        libexecs0 libaio1 libbpf1 libfuse3-3 libglib2.0-0 libgnutls30 libjpeg62-turbo libnuma1 \
        libpixman-1-0 libpng16-16 libsasl2-2 liburing2 &&
        unpack_packages "qemu-system-$1" qemu-system-common qemu-system-data
}

# make_initrd FOLDER FILE: archives a folder that holds `init` and the programs.
make_initrd() {
    install_packages cpio && mkdir -p "$1"/{dev,proc,sys,tmp} &&
        (cd "$1" && find . | cpio --quiet -o -H newc -R 0:0) >"$2"
}
