package modes

import (
	"io/fs"
	"testing"
)

func TestLimitShutsOutWhomTheSourceOrAFolderDoes(t *testing.T) {
	for _, c := range []struct {
		source  fs.FileMode
		folders []fs.FileMode
		want    fs.FileMode
	}{
		{0o644, nil, 0o644},
		{0o400, nil, 0o600},
		{0o664, []fs.FileMode{0o755, 0o711}, 0o664},
		{0o666, []fs.FileMode{0o755, 0o750}, 0o660},
		{0o644, []fs.FileMode{0o744}, 0o600},
		{0o644 | fs.ModeSetuid, nil, 0o644},
	} {
		if got := Limit(c.source, c.folders); got != c.want {
			t.Errorf("%o in %o: got %o, want %o", c.source, c.folders, got, c.want)
		}
	}
}

func TestForReadersGoesByReadingAlone(t *testing.T) {
	for limit, want := range map[fs.FileMode]fs.FileMode{0o600: 0o700, 0o640: 0o770, 0o604: 0o707, 0o633: 0o700} {
		if got := ForReaders(limit); got != want {
			t.Errorf("%o: got %o, want %o", limit, got, want)
		}
	}
}
