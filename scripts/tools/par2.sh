# par2 is the peer of the benchmark of parity.
apt_install par2
