# ICU's uconv is the reference for the EBCDIC code pages.
apt_install icu-devtools
