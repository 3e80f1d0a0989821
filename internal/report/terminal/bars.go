package terminal

import (
	"io"
	"os"
	"path"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/piecewise-mft/piecewise/message"
)

const (
	maxBars   = 8
	nameWidth = 24
)

// Bars draws a progress bar for each large transfer. A nil Bars draws nothing. It
// is safe for concurrent use.
type Bars struct {
	terminal *os.File
	mu       sync.Mutex
	drawing  *mpb.Progress // nil while there is no bar
	bars     map[string]*bar
}

type bar struct {
	*mpb.Bar
	moved time.Time
}

// NewBars returns nil unless the file is a terminal.
func NewBars(file *os.File) *Bars {
	if !isTerminal(file) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Bars{terminal: file, bars: map[string]*bar{}}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Above returns a writer whose lines appear above the bars.
func (b *Bars) Above(file *os.File) io.Writer {
	if b == nil || !isTerminal(file) {
		return file
	}
	return above{b, file}
}

type above struct {
	bars *Bars
	file *os.File
}

func (a above) Write(line []byte) (int, error) {
	a.bars.mu.Lock()
	defer a.bars.mu.Unlock()
	if a.bars.drawing != nil {
		return a.bars.drawing.Write(line)
	}
	return a.file.Write(line)
}

// Show moves a transfer's bar on to a piece. A size of 0 is taken from the piece.
func (b *Bars) Show(p *message.Piece, size int64) {
	if b == nil || p.TotalPieceCount == 1 {
		return
	}
	if size == 0 && p.FileSize != nil {
		size = *p.FileSize
	} else if size == 0 {
		size = p.TotalPieceCount * int64(len(p.Body))
	}
	done := p.PieceNumber * int64(len(p.Body))
	if p.TotalPieceCount > 0 {
		done = int64(float64(size) * float64(p.PieceNumber) / float64(p.TotalPieceCount))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	shown := b.bars[p.TransferID]
	if shown == nil && !p.IsLast() {
		shown = b.add(p, size, done)
	}
	if shown != nil {
		shown.moved = time.Now()
		shown.SetCurrent(max(done, shown.Current()))
	}
}

func (b *Bars) add(p *message.Piece, size, start int64) *bar {
	for id, other := range b.bars {
		if len(b.bars) >= maxBars && time.Since(other.moved) > 5*time.Second {
			other.Abort(true)
			delete(b.bars, id)
		}
	}
	if len(b.bars) >= maxBars {
		return nil
	}
	if b.drawing == nil {
		b.drawing = mpb.New(mpb.WithOutput(b.terminal), mpb.WithWidth(40))
	}
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	if size == 0 { // a stream
		style = mpb.NopStyle()
	}
	// With a total of 0, mpb leaves it to Remove to end the bar.
	drawn := b.drawing.New(0, style,
		mpb.PrependDecorators(decor.Any(label(p.TargetName), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(pace(time.Now(), start, size))))
	drawn.SetTotal(size, false)
	b.bars[p.TransferID] = &bar{Bar: drawn}
	return b.bars[p.TransferID]
}

// label leaves most of a narrow window to the figures. It starts with a return, since
// an echoed ^C moves the cursor, and a line that then wraps is never erased.
func label(targetName string) decor.DecorFunc {
	name := Printable(path.Base(targetName))
	return func(s decor.Statistics) string {
		return "\r" + runewidth.Truncate(name, min(nameWidth, s.AvailableWidth/4), "…")
	}
}

// pace counts from the first piece that was seen, so that a resumed transfer has no head start.
func pace(began time.Time, start, size int64) decor.DecorFunc {
	return func(s decor.Statistics) string {
		perSecond := float64(max(s.Current-start, 0)) / time.Since(began).Seconds()
		text := humanize.IBytes(uint64(s.Current))
		speed := "  " + humanize.IBytes(uint64(perSecond)) + "/s"
		if size <= 0 || perSecond == 0 {
			return text + speed
		}
		left := time.Duration(float64(max(size-s.Current, 0)) / perSecond * float64(time.Second))
		return text + " / " + humanize.IBytes(uint64(size)) + speed + "  " + left.Round(time.Second).String() + " left"
	}
}

// Remove takes a transfer's bar away, if it has one.
func (b *Bars) Remove(transferID string) {
	b.removeIf(func(id string) bool { return id == transferID })
}

// Close takes every bar away.
func (b *Bars) Close() { b.removeIf(func(string) bool { return true }) }

func (b *Bars) removeIf(goes func(transferID string) bool) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, shown := range b.bars {
		if goes(id) {
			shown.Abort(true)
			delete(b.bars, id)
		}
	}
	if len(b.bars) == 0 && b.drawing != nil {
		b.drawing.Wait()
		b.drawing = nil
	}
}
