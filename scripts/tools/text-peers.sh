# The peers of the benchmarks of checksums, compression and scripts. iconv comes with the C library.
apt_install b3sum zstd mawk
