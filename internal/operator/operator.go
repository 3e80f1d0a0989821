// Package operator carries what an operator asks of an agent. A request is a file in the agent's
// state folder, so it reaches one that is stopped too, and outlasts a crash.
package operator

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

// Action is what is asked for.
type Action string

// The actions. A Pause holds until it is withdrawn, and the agent removes the others when they are done.
const (
	Cancel  Action = "cancel"
	Retry   Action = "retry"
	Dismiss Action = "dismiss"
	Pause   Action = "pause"
)

// PollEvery is how often a running agent looks for requests.
const PollEvery = 250 * time.Millisecond

const (
	filePrefix = "request-"
	version    = 1
)

// Request is one thing that an operator has asked for.
type Request struct {
	Version int    `json:"version"`
	Action  Action `json:"action"`
	// Subject is a transfer's id or a file. For a Pause it is one agent, or empty for all in the folder.
	Subject string    `json:"subject"`
	User    string    `json:"user"`
	Time    time.Time `json:"time"`
	// IsConfirmed says that the operator has typed that a last copy may go.
	IsConfirmed bool `json:"confirmed,omitempty"`

	// Path is the request's file.
	Path string `json:"-"`
}

// CurrentUser names the person who runs this process, even through sudo.
func CurrentUser() string {
	name := fmt.Sprint("uid ", os.Geteuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	if person := os.Getenv("SUDO_USER"); person != "" && person != name {
		return name + " (sudo by " + person + ")"
	}
	return name
}

// The reasons why a request makes no sense.
var (
	ErrUnknown = errors.New("no transfer or problem has this id (see piecewise status and history)")
	ErrLanded  = errors.New("it has landed, or is landing")
)

// Store puts a request into a state folder, and sets its Version, Time and Path.
func (r *Request) Store(folder string) error {
	if err := CheckUser(folder); err != nil {
		return err
	}
	r.Version = version
	r.Time = time.Now().UTC()
	r.Path = filepath.Join(folder, fmt.Sprintf("%s%s-%.8x", filePrefix, r.Action, sha256.Sum256([]byte(r.Subject))))
	// Root may ask it of another user's agent, so all may read the file. The folder's mode keeps others out.
	return durable.WriteFile(r.Path, durable.FileOptions{Mode: new(fs.FileMode(0o644))}, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(r)
	})
}

// CheckUser refuses everybody but root and the user whose agents have their databases in a folder.
func CheckUser(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	owners := databaseOwners(entries)
	if len(owners) == 0 {
		return fmt.Errorf("no agent has its state in %s: check the folder, or run the agent once first", folder)
	}
	if !isTrusted(os.Geteuid(), owners) {
		return fmt.Errorf("the agent in %s is another user's: run this as that user, or as root", folder)
	}
	return nil
}

func databaseOwners(entries []fs.DirEntry) (owners []int) {
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".db" {
			continue
		}
		if info, err := entry.Info(); err == nil {
			owners = append(owners, ownerOf(info))
		}
	}
	return owners
}

// isTrusted takes everybody on Windows, where the user's id is -1 and the folder's own rights decide.
func isTrusted(uid int, owners []int) bool { return uid <= 0 || slices.Contains(owners, uid) }

// Pending returns the requests for some actions, the oldest first. It passes over those of other
// users, since a group may have the right to write to the folder.
func Pending(folder string, actions ...Action) (requests []Request) {
	entries, _ := os.ReadDir(folder) // the agent itself reports a folder that it cannot use
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), filePrefix) || !entry.Type().IsRegular() {
			continue
		}
		info, err := entry.Info()
		if err != nil || !isTrusted(ownerOf(info), databaseOwners(entries)) {
			continue
		}
		r, err := read(filepath.Join(folder, entry.Name()))
		if err == nil && r.Version == version && slices.Contains(actions, r.Action) {
			requests = append(requests, r)
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return requests
}

func read(path string) (Request, error) {
	r := Request{Path: path}
	text, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(text, &r)
	return r, err
}

// Remove ends a request for good.
func (r Request) Remove() error {
	if err := os.Remove(r.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.SyncFolder(filepath.Dir(r.Path))
}

// IsPending reports whether the request is still to be done.
func (r Request) IsPending() bool {
	_, err := os.Stat(r.Path)
	return err == nil
}

// Transfer is what an operator needs to know before cancelling one.
type Transfer struct {
	// Name is the ID if the file's own is not known.
	ID, Name      string
	MayBeLastCopy bool
	// MayStillLand says that the queue has all its pieces, ahead of any word from its sender.
	MayStillLand bool
}
