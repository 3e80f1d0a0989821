# Chromium runs the tests of the web console.
apt_install chromium fonts-dejavu-core
