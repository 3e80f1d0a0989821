# strace shows which system calls the binary makes.
apt_install strace
