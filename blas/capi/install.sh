#!/bin/sh
# Builds libxpublas for Linux and installs it under PREFIX, which is ~/.local unless it is given.
# XPUBLAS_LIBRARY names a library that is built already.
set -eu
package=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-$HOME/.local}"
prefix=$(cd "${1:-$HOME/.local}" && pwd)

library=${XPUBLAS_LIBRARY:-}
if [ -z "$library" ]; then
    target=${CARGO_TARGET_DIR:-$package/../../target}
    cargo build --release --locked --manifest-path "$package/Cargo.toml" --target-dir "$target"
    library=$target/release/libxpublas.so
fi

install -D "$library" "$prefix/lib/libxpublas.so.0"
install -D -m 644 -t "$prefix/include/xpublas" "$package"/include/*.h
mkdir -p "$prefix/lib/xpublas" "$prefix/lib/pkgconfig"
ln -sf libxpublas.so.0 "$prefix/lib/libxpublas.so"
ln -sf ../libxpublas.so.0 "$prefix/lib/xpublas/libblas.so.3"
cat >"$prefix/lib/pkgconfig/xpublas.pc" <<END
prefix=$prefix

Name: xpublas
Description: The BLAS, CBLAS and clBLAS interfaces of xpu
Version: $(sed -n 's/^version = "\(.*\)"/\1/p' "$package/../../Cargo.toml")
Cflags: "-I\${prefix}/include/xpublas"
Libs: "-L\${prefix}/lib" "-Wl,-rpath,\${prefix}/lib" -lxpublas
END
echo "installed $prefix/lib/libxpublas.so.0"
