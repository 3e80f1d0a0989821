package hadoop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

func TestExceptionsHaveKinds(t *testing.T) {
	for class, want := range map[string]error{
		"java.io.FileNotFoundException":                     fs.ErrNotExist,
		"FileAlreadyExistsException":                        fs.ErrExist,
		"org.apache.hadoop.security.AccessControlException": fs.ErrPermission,
		"FSLimitException$PathComponentTooLongException":    fs.ErrInvalid,
		"org.apache.hadoop.ipc.StandbyException":            ErrStandby,
		"SafeModeException":                                 remote.ErrConnection,
	} {
		if err := Explain(class, "why"); !errors.Is(err, want) {
			t.Errorf("%s gave %v", class, err)
		}
	}
}

func TestExceptionsShowNoTokenOrStack(t *testing.T) {
	got := Explain("java.io.IOException", "bad /a?delegation=hunter2&op=OPEN\n\tat org.apache.Some.method").Error()
	if want := "bad /a?delegation=***&op=OPEN (IOException)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func nameNodes(t *testing.T, url string) *NameNodes {
	address, _, err := remote.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	return NewNameNodes(address)
}

func TestTheActiveNameNodeIsAwaitedAndRemembered(t *testing.T) {
	nodes := nameNodes(t, "hdfs://a,b:9000/x")
	var asked []string
	for range 2 {
		err := nodes.Try(t.Context(), func(server string) error {
			asked = append(asked, server)
			if len(asked) < 4 {
				return ErrStandby
			}
			return fs.ErrNotExist
		})
		if !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	}
	if want := []string{"a:8020", "b:9000", "a:8020", "b:9000", "b:9000"}; !slices.Equal(asked, want) {
		t.Errorf("asked %v, want %v", asked, want)
	}
}

func TestNoActiveNameNode(t *testing.T) {
	for url, says := range map[string]string{
		"hdfs://a/x":                "name all of them",
		"hdfs://a,b/x?timeout=10ms": "a:8020: it is a standby name node; b:8020",
	} {
		err := nameNodes(t, url).Try(t.Context(), func(string) error { return ErrStandby })
		if !errors.Is(err, remote.ErrConnection) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func TestAReadOnlyFileBecomesSoLast(t *testing.T) {
	var steps []string
	noteMode := func(mode fs.FileMode) error {
		steps = append(steps, fmt.Sprintf("mode %o", mode))
		return nil
	}
	err := File{
		Create:  noteMode,
		SetMode: noteMode,
		SetModTime: func(milliseconds int64) error {
			steps = append(steps, fmt.Sprint("time ", milliseconds))
			return nil
		},
	}.Write(store.PutOptions{Mode: new(fs.FileMode(0o440)), ModTime: time.UnixMilli(7)})
	if want := []string{"mode 640", "time 7", "mode 440"}; err != nil || !slices.Equal(steps, want) {
		t.Errorf("got %v and %v, want %v", steps, err, want)
	}
}

func twoPrincipals(t *testing.T) *keytab.Keytab {
	keys := keytab.New()
	for _, name := range []string{"etl", "etl", "etl/edge"} {
		if err := keys.AddEntry(name, "EXAMPLE.COM", "password", time.Now(), 1, etypeID.RC4_HMAC); err != nil {
			t.Fatal(err)
		}
	}
	return keys
}

func TestChoosePrincipal(t *testing.T) {
	keys := twoPrincipals(t)
	for user, want := range map[string]string{"etl": "etl", "etl/edge@EXAMPLE.COM": "etl/edge", "": "", "etl@OTHER": ""} {
		if name, _, err := choosePrincipal(keys, user); name != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and %v", user, name, err)
		}
	}
}

func TestADamagedKeytabIsNotQuoted(t *testing.T) {
	whole, err := twoPrincipals(t).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "keytab")
	for length := range whole {
		if err := os.WriteFile(file, whole[:length], 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readKeytab(file); err != nil && err.Error() != file+" is not a keytab, or is damaged" {
			t.Fatalf("%d bytes gave %v", length, err)
		}
	}
}

func TestServicePattern(t *testing.T) {
	for service, want := range map[string]string{"nn": "nn/_HOST", "nn/_HOST@EXAMPLE.COM": "nn/_HOST", "nn/cluster": "nn/cluster"} {
		if got := ServicePattern(service); got != want {
			t.Errorf("%s gave %s", service, got)
		}
	}
}
