filesize=26
