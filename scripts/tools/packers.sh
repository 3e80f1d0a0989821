apt_install bzip2 xz-utils
