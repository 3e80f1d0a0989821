# The key distribution centre is only unpacked, so that it does not start as a system service.
apt_install libkadm5srv-mit12 libkadm5clnt-mit12 libss2 libverto1 libverto-libev1
apt_unpack krb5-kdc krb5-admin-server krb5-user
