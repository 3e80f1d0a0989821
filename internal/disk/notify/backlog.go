package notify

// maxBacklog is where one rescan becomes cheaper than the single hints.
const maxBacklog = 16384

// backlog holds the hints that the caller has not taken yet, each path once, so
// that one file being written cannot crowd out the others.
type backlog struct {
	paths  []string
	held   map[string]bool
	rescan bool
}

func (b *backlog) add(path string) {
	switch {
	case b.rescan || b.held[path]:
	case len(b.paths) == maxBacklog:
		b.overflow()
	default:
		if b.held == nil {
			b.held = map[string]bool{}
		}
		b.paths = append(b.paths, path)
		b.held[path] = true
	}
}

// overflow replaces all hints by one Rescan.
func (b *backlog) overflow() { *b = backlog{rescan: true} }

func (b *backlog) first() (Change, bool) {
	if len(b.paths) == 0 {
		return Change{Rescan: true}, b.rescan
	}
	return Change{Path: b.paths[0]}, true
}

func (b *backlog) dropFirst() {
	if len(b.paths) == 0 {
		b.rescan = false
		return
	}
	delete(b.held, b.paths[0])
	b.paths = b.paths[1:]
}
