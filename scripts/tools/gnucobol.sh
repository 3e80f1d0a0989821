# GnuCOBOL writes the files that copybooks are tested against.
apt_install gnucobol3
