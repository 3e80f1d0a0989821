// Package demo makes the config and the sample traffic of piecewise demo. The agents are real:
// this package only plays the programs that write their files and read them, and a link that loses pieces.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/seal"
)

//go:embed *.yaml
var settings embed.FS

// Outbox is the folder, in that of the demonstration, whose files are sent and then deleted.
const Outbox = "outbox"

const (
	tick = 250 * time.Millisecond
	// taken is in the way of a file of the same name, until that has been refused.
	taken      = "inbox/oslo/contract.pdf"
	backupSize = 48 << 20
	// A backup that has not landed in this time was cancelled or paused, and the next takes its place.
	backupPatience = 3 * time.Minute
)

// Prepare fills an empty folder, and returns its config file.
func Prepare(folder string) (string, error) {
	err := os.CopyFS(folder, settings)
	for _, name := range []string{Outbox, "archive", "ship", "shops", "inbox/oslo"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(folder, name), 0o700))
	}
	for _, name := range []string{"oslo", "nordlys", "office"} {
		_, failure := seal.GenerateIdentity(filepath.Join(folder, name))
		err = errors.Join(err, failure)
	}
	f := &feeder{folder: folder}
	return f.path("piecewise.yaml"), errors.Join(err,
		f.write(taken, noise(1000)), f.write("archive/contract.pdf", noise(180_000)), f.write("ship/survey.dat", noise(40*32<<10)))
}

// feeder plays all that is not an agent.
type feeder struct {
	folder                  string
	orders, loads, backups  int
	backupBegan             time.Time
	piecesCarried           int
	hasMovedTheFileInTheWay bool
}

// Feed keeps files coming until ctx ends. It removes what has landed, so the folder stays small.
func Feed(ctx context.Context, folder string) error {
	f := &feeder{folder: folder}
	for ticks := 0; ; ticks++ {
		if err := f.step(ticks); err != nil {
			return fmt.Errorf("making the sample traffic: %w", err)
		}
		if err := retry.Sleep(ctx, tick); err != nil {
			return err
		}
	}
}

func (f *feeder) step(ticks int) error {
	err := errors.Join(f.carryPieces(), f.clearTheWay(), f.nextBackup())
	if ticks < 3 || rand.N(12) == 0 {
		f.orders++
		err = errors.Join(err, f.write(fmt.Sprintf("%s/orders-%04d.csv", Outbox, f.orders), noise(2000+rand.N(400_000))))
	}
	if ticks%80 == 0 {
		f.loads++
		err = errors.Join(err, f.write(fmt.Sprintf("shops/sales-%04d.txt", f.loads), sales(f.loads%3 == 1)))
	}
	landed, _ := filepath.Glob(f.path("inbox/oslo/orders-*.csv")) // at worst, they stay
	for _, path := range landed[:max(len(landed)-20, 0)] {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

func (f *feeder) path(name string) string { return filepath.Join(f.folder, filepath.FromSlash(name)) }

// write shows a file only once it is whole.
func (f *feeder) write(name string, content []byte) error {
	if err := os.WriteFile(f.path("next"), content, 0o600); err != nil {
		return err
	}
	return os.Rename(f.path("next"), f.path(name))
}

// nextBackup keeps one large file under way.
func (f *feeder) nextBackup() error {
	name := func() string { return fmt.Sprintf("backup-%03d.tar", f.backups) }
	if f.backups > 0 {
		hasLanded := os.Remove(f.path("inbox/oslo/"+name())) == nil
		if !hasLanded && time.Since(f.backupBegan) < backupPatience {
			return nil
		}
		_ = os.Remove(f.path("archive/" + name())) // a visitor may have been first
	}
	f.backups++
	f.backupBegan = time.Now()
	return errors.Join(os.WriteFile(f.path("next"), nil, 0o600), os.Truncate(f.path("next"), backupSize), os.Rename(f.path("next"), f.path("archive/"+name())))
}

// carryPieces is a link that loses some pieces.
func (f *feeder) carryPieces() error {
	entries, _ := os.ReadDir(f.path("radio")) // its sender makes it
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), spool.Suffix) {
			continue
		}
		from := f.path("radio/" + entry.Name())
		if number := f.piecesCarried + 1; number == 7 || number == 8 || number == 23 {
			if err := os.Remove(from); err != nil {
				return err
			}
		} else if os.Rename(from, f.path("queue/"+entry.Name())) != nil {
			return nil //nolint:nilerr // the queue is not there yet
		}
		f.piecesCarried++
	}
	return nil
}

// clearTheWay cures the refusal once it has happened, so that a retry succeeds.
func (f *feeder) clearTheWay() error {
	if f.hasMovedTheFileInTheWay {
		return nil
	}
	if refused, _ := os.ReadDir(f.path("inbox/" + aggregator.StateFolder + "/rejected")); len(refused) == 0 {
		return nil
	}
	f.hasMovedTheFileInTheWay = true
	return os.Rename(f.path(taken), f.path("inbox/oslo/contract-old.pdf"))
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // it never fails
	return content
}

// sales returns a file of fixed-width rows.
func sales(hasBadRows bool) (content []byte) {
	products := []string{"Coffee beans", "Rye bread", "Smørbrød", "Oat milk", "Green tea", "Crème fraîche"}
	countries := []string{"NO", "SE", "DK", "FI"}
	count := 200 + rand.N(400)
	for row := 1; row <= count; row++ {
		amount := fmt.Sprintf("%07d", 500+rand.N(40_000))
		sold := time.Now().Format("20060102")
		switch {
		case hasBadRows && row == 4:
			amount = "00l2S50"
		case hasBadRows && row%90 == 0:
			sold = sold[:4] + "0231"
		}
		content = fmt.Appendf(content, "%06d%-14s%s %s%s\n", row, products[rand.N(len(products))], countries[rand.N(len(countries))], amount, sold)
	}
	return content
}
