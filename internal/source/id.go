package source

// ID tells a selection's files apart.
type ID struct {
	Root int
	Key  string
}

// ID returns what stays the same when the file changes.
func (f File) ID() ID { return ID{Root: f.Root, Key: f.Key} }
