# A disk that folds letter case and forbids some names.
apt_install fuse3 exfat-fuse exfatprogs
