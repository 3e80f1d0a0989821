# Debian 12 has promtool in the package of the server. The build of conda-forge lacks it.
apt_unpack prometheus
