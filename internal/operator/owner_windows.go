package operator

import "io/fs"

func ownerOf(fs.FileInfo) int { return -1 }
