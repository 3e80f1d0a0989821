package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// large takes several parts to upload, and is more than sockets buffer.
const large = 17<<20 + 1

func roundTrip(s suite) {
	for _, size := range []int{0, 1, 32<<10 + 1, large} {
		name := fmt.Sprint("deep/er/", size)
		content := testtool.RandomBytes(1, size)
		object := s.put(name, content)
		if object.Key != s.key(name) || object.Size != int64(size) || !object.Mode.IsRegular() || object.Version == "" ||
			time.Since(object.ModTime).Abs() > 10*time.Minute {
			s.Fatalf("%s is described as %+v", name, object)
		}
		s.wantContent(name, content)
		if object.Digest != "" {
			if want, _ := object.DigestAlgorithm.Of(bytes.NewReader(content)); object.Digest != want {
				s.Fatalf("%s has the digest %s, want %s", name, object.Digest, want)
			}
		}
	}
	if folder := s.stat("deep"); !folder.Mode.IsDir() || folder.Key != s.key("deep") {
		s.Fatalf("a folder is described as %+v", folder)
	}
}

func offsets(s suite) {
	content := testtool.RandomBytes(2, 100_000)
	object := s.put("file", content)
	for _, offset := range []int64{1, 65_536, object.Size - 1, object.Size} {
		got, err := s.read(object, offset)
		s.must(err)
		if !bytes.Equal(got, content[offset:]) {
			s.Fatalf("from offset %d came %d wrong bytes", offset, len(got))
		}
	}
}

func missing(s suite) {
	s.putAll("present")
	for _, name := range []string{"absent", "pres", "absent/below"} {
		_, err := s.Store.Stat(s.Context(), s.key(name))
		s.wantError(err, fs.ErrNotExist)
	}
}

func names(s suite) {
	names := []string{
		"a b", " lead", "trail ", "100%", "N%2FA/x", "a+b&c=d", "what?", "#1", "né😀/日本", `q"uo'te`, "-l", ".hidden", "*", "[a]/{b}",
		"a;b", "x -> y", "~", strings.Repeat("n", 255),
	}
	s.putAll(names...)
	s.wantWalk(store.WalkOptions{}, names...)
	for _, name := range names {
		s.wantContent(name, []byte(name))
	}
}

// badNames are those that some store cannot hold. Each is kept exactly or refused for good.
func badNames(s suite) {
	kept := []string{"plain"}
	s.putAll(kept...)
	for _, name := range []string{
		"line\nbreak", "x\r\nDELE plain", "nul\x00", "tab\t", "latin\xe9", `back\slash`, "dots../x", "__0x41__", "_%0x41__",
		strings.Repeat("n", 256), strings.Repeat(strings.Repeat("d", 200)+"/", 6) + "x",
	} {
		if err := s.tryPut(name, []byte(name), store.PutOptions{}); err != nil {
			s.wantError(err, fs.ErrInvalid)
			continue
		}
		s.wantContent(name, []byte(name))
		kept = append(kept, name)
	}
	s.wantWalk(store.WalkOptions{}, kept...)
}

func changed(s suite) {
	for _, content := range []string{"", "old"} {
		listed := s.put("file", []byte(content))
		if s.put("file", []byte("the new one")).Version == listed.Version {
			s.Fatal("the version stayed the same")
		}
		_, err := s.read(listed, 0)
		s.wantError(err, store.ErrChanged)
	}
}

func changedInMidRead(s suite) {
	reader := s.open(s.put("file", testtool.RandomBytes(3, 1<<20)))
	_, err := io.CopyN(io.Discard, reader, 1000)
	s.must(err)
	s.put("file", testtool.RandomBytes(4, 1<<20+1))
	_, err = io.Copy(io.Discard, reader)
	s.wantError(err, store.ErrChanged)
}

func remove(s suite) {
	stale := s.put("file", []byte("old"))
	fresh := s.put("file", []byte("newer"))
	s.wantError(s.Store.Remove(s.Context(), stale), store.ErrChanged)
	s.wantContent("file", []byte("newer"))
	s.must(s.Store.Remove(s.Context(), fresh))
	_, err := s.Store.Stat(s.Context(), fresh.Key)
	s.wantError(err, fs.ErrNotExist)
	_, err = s.read(fresh, 0)
	s.wantError(err, fs.ErrNotExist)
}

// busyReader copies within the store, as an archive does, and then gives up a reader halfway.
func busyReader(s suite) {
	content := testtool.RandomBytes(5, 3<<20)
	object := s.put("file", content)
	reader := s.open(object)
	s.stat("file")
	s.must(s.Store.Put(s.Context(), s.key("copy"), reader, object.Size, store.PutOptions{}))
	abandoned, err := s.Store.Open(s.Context(), object, 0)
	s.must(err)
	_, err = io.CopyN(io.Discard, abandoned, 10)
	s.must(errors.Join(err, abandoned.Close()))
	s.wantContent("copy", content)
}

func outage(s suite) {
	content := testtool.RandomBytes(6, large)
	reader := s.open(s.put("file", content))
	got := make([]byte, 1000)
	_, err := io.ReadFull(reader, got)
	s.must(err)

	s.Server.Stop()
	_, statErr := s.Store.Stat(s.Context(), s.key("file"))
	s.Server.Start()
	if statErr == nil || errors.Is(statErr, fs.ErrNotExist) || errors.Is(statErr, fs.ErrInvalid) || !strings.Contains(statErr.Error(), "cannot reach") {
		s.Fatalf("an outage is reported as %v", statErr)
	}

	s.putAll("afterwards")
	rest, err := io.ReadAll(reader)
	s.must(err)
	if !bytes.Equal(append(got, rest...), content) {
		s.Fatal("the resumed read gave other bytes")
	}
}
