# rdiff is the peer of --delta in the benchmarks.
apt_install rdiff
