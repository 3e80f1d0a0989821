package folder

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

// The two ends of a queue may be two users. A folder that its group may write to is
// meant for that, so the group gets what it needs whatever the umask. Shares refuse
// chmod and chown and set the rights themselves, so neither failure is an error.
const (
	groupRead  fs.FileMode = 0o040
	groupWrite fs.FileMode = 0o020
	groupAll   fs.FileMode = 0o070
)

// owner is the user and the group of a file.
type owner struct{ user, group int }

var self = owner{os.Geteuid(), os.Getegid()}

// pieceMode returns a mode that is no more open than the piece's source, except to the owner.
func pieceMode(piece *message.Piece) fs.FileMode { return provenance.Limit(piece)&0o666 | 0o600 }

func isShared(folder fs.FileInfo) bool { return folder.Mode()&groupWrite != 0 }

// passesOnItsGroup reports whether our new files in a folder get its group unasked.
func passesOnItsGroup(folder fs.FileInfo) bool {
	return folder.Mode()&fs.ModeSetgid != 0 || ownerOf(folder).group == self.group
}

// createPiece creates a piece's file with its final rights, before it has any content.
func (p *publisher) createPiece(name string, mode fs.FileMode, folder fs.FileInfo) (*os.File, error) {
	hasGroup := p.token == "" && isShared(folder) && passesOnItsGroup(folder)
	if hasGroup {
		mode |= groupRead
	}
	file, err := p.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, mode)
	switch {
	case err != nil:
		return nil, err
	case p.token != "":
		giveToFolderOwner(file, folder)
		shareWithGroup(file, folder, groupRead)
	case !hasGroup:
		shareWithGroup(file, folder, groupRead)
	case !p.isUmaskOpen.Load():
		p.isUmaskOpen.Store(shareWithGroup(file, folder, groupRead))
	}
	return file, nil
}

// shareWithGroup gives a shared folder's group rights on a new file, and grants nothing
// unless the file can have that group. It reports whether the file had them already.
func shareWithGroup(file *os.File, folder fs.FileInfo, rights fs.FileMode) (hadThem bool) {
	if !isShared(folder) {
		return false
	}
	info, err := file.Stat()
	if err != nil || !takeGroup(file, info, folder) {
		return false
	}
	if info.Mode()&rights != rights {
		_ = file.Chmod(info.Mode() | rights)
		return false
	}
	return ownerOf(info).group == ownerOf(folder).group
}

// takeGroup reports whether a file has the folder's group, if need be by a change.
func takeGroup(file *os.File, info, folder fs.FileInfo) bool {
	group := ownerOf(folder).group
	return ownerOf(info).group == group || file.Chown(-1, group) == nil
}

// giveToFolderOwner hands a file that root has made to the folder's owner, who would otherwise
// be shut out. It is not for pieces, whose sources may be closed to that user.
func giveToFolderOwner(file *os.File, folder fs.FileInfo) {
	if user := ownerOf(folder).user; self.user == 0 && user != 0 {
		_ = file.Chown(user, -1)
	}
}

// copyAccess makes a new folder as open as the queue's own, and to the same people.
func copyAccess(made *os.File, folder fs.FileInfo) {
	info, err := made.Stat()
	if err != nil || !info.IsDir() {
		return
	}
	giveToFolderOwner(made, folder)
	mode := folder.Mode() & (fs.ModePerm | fs.ModeSetgid)
	if !takeGroup(made, info, folder) {
		others := mode & 0o007
		mode = (mode &^ groupAll) | (others << 3)
	}
	_ = made.Chmod(mode)
}
