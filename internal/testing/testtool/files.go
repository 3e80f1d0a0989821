package testtool

import (
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// Soak reports whether the long form of the fault tests is asked for.
func Soak() bool { return os.Getenv("PIECEWISE_SOAK") != "" }

// Random returns an endless stream of bytes that depend on the seed alone.
func Random(seed byte) io.Reader { return rand.NewChaCha8([32]byte{seed}) }

// RandomBytes returns the first size bytes of Random(seed).
func RandomBytes(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = io.ReadFull(Random(seed), data) // the stream never fails
	return data
}

// WriteFile writes a file and the folders above it.
func WriteFile[Content string | []byte](t testing.TB, path string, content Content) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Exists reports whether path names anything.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Tree maps each file at or under root to its SHA-256 and each folder to
// "folder", by relative path. It leaves out .piecewise and symlinks.
func Tree(root string) (map[string]string, error) {
	tree := map[string]string{}
	return tree, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(root, path)
		switch {
		case err != nil:
		case entry.Name() == ".piecewise":
			err = filepath.SkipDir
		case entry.IsDir():
			tree[name] = "folder"
		case entry.Type().IsRegular():
			tree[name], err = digest(path)
		}
		return err
	})
}

func digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return checksum.SHA256.Of(file)
}

// Same fails the test unless two files, or two trees, hold the same.
func Same(t testing.TB, want, got string) {
	t.Helper()
	wanted, err := Tree(want)
	if err != nil {
		t.Fatal(err)
	}
	found, err := Tree(got)
	if err != nil {
		t.Fatal(err)
	}
	for name, sum := range wanted {
		if found[name] != sum {
			t.Fatalf("%s is %q, want %q", filepath.Join(got, name), found[name], sum)
		}
		delete(found, name)
	}
	for name := range found {
		t.Fatalf("%s should not be there", filepath.Join(got, name))
	}
}
