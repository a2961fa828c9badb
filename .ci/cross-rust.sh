# shellcheck shell=bash
# Runs cargo for another target. Source it, then: cross_cargo TARGET SUBCOMMAND [ARGUMENT...]
#
# aarch64 and PowerPC programs are linked statically, to run in a guest that has no libraries.
# CROSS_RUSTFLAGS adds to their flags.
# i686-unknown-freebsd has no linker here, and serves only `check` and `clippy`.

# shellcheck source=tests/guests/lab.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tests/guests/lab.sh"

# Building the standard library changes cargo's environment, which would spoil the host's own build.
CROSS_TARGET_DIR=$LAB/cross-target

cross_cargo() (
    target=$1 subcommand=$2
    shift 2
    export CARGO_TARGET_DIR=$CROSS_TARGET_DIR
    case $target in
    aarch64-unknown-linux-gnu) use_cross_compiler "$target" aarch64-linux-gnu arm64 || exit ;;
    powerpc-unknown-linux-gnu) use_cross_compiler "$target" powerpc-linux-gnu powerpc || exit ;;
    esac
    if has_standard_library "$target"; then
        exec cargo "$subcommand" --target "$target" "$@"
    fi
    use_library_source || exit
    exec cargo "$subcommand" -Zbuild-std=std,panic_abort --target "$target" "$@"
)

# use_cross_compiler RUST_TARGET GNU_TARGET DEBIAN_ARCHITECTURE
use_cross_compiler() {
    local name=${1//-/_}
    install_packages "gcc-$2" "libc6-dev-$3-cross" || return
    export "CC_$name=$2-gcc" "CARGO_TARGET_${name^^}_LINKER=$2-gcc"
    export "CARGO_TARGET_${name^^}_RUSTFLAGS=-Ctarget-feature=+crt-static ${CROSS_RUSTFLAGS-}"
}

has_standard_library() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] ||
        timeout 120 rustup target add "$1" >/dev/null 2>&1
}

# Lets cargo build the standard library, from the source of exactly this compiler's version.
use_library_source() {
    local version prefix library=lib/rustlib/src/rust/library
    export RUSTC_BOOTSTRAP=1
    [[ -d $(rustc --print sysroot)/$library ]] && return
    version=$(rustc --version | cut -d ' ' -f 2)
    prefix=$LAB/rust-src-$version
    if [[ ! -d $prefix/$library ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "rustup cannot add the target; install micromamba, to build it from source" >&2
            return 1
        fi
        micromamba create -q -y -p "$prefix" -c conda-forge --no-deps "rust-src=$version" >&2 ||
            return
    fi
    # The only way to name a source folder without changing the toolchain.
    export __CARGO_TESTS_ONLY_SRC_ROOT=$prefix/$library
}
