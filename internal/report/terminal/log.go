// Package terminal is how the program looks in a terminal and in a log.
package terminal

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// Printable escapes what could break a line or steer a terminal.
func Printable(text string) string {
	isUnsafe := func(r rune) bool {
		return unicode.IsControl(r) || r == utf8.RuneError || unicode.Is(unicode.Bidi_Control, r)
	}
	if !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if character := text[:size]; isUnsafe(r) {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(character), `"`))
		} else {
			safe.WriteString(character)
		}
		text = text[size:]
	}
	return safe.String()
}

// Style says how lines are written.
type Style struct {
	// JSON makes each line an object, with its time and its attributes.
	JSON bool
	// IsDaemon gives lines of text their time and attributes too, since nobody watches them come.
	IsDaemon bool
}

// NewLog returns a logger for diagnostics. A line of text names the program and its level.
func NewLog(w io.Writer, style Style) *slog.Logger { return newLogger(w, style, true) }

// NewResults returns a logger for the things that were done.
func NewResults(w io.Writer, style Style) *slog.Logger { return newLogger(w, style, false) }

func newLogger(w io.Writer, style Style, namesSpeaker bool) *slog.Logger {
	if style.JSON {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(textHandler{w: w, isDaemon: style.IsDaemon, namesSpeaker: namesSpeaker})
}

type textHandler struct {
	w            io.Writer
	isDaemon     bool
	namesSpeaker bool
	attrs        []slog.Attr
}

// subjectKeys are the attributes that say what a line is about. Its message says that too, so
// only a daemon's lines have them, for searching.
var subjectKeys = []string{report.AgentKey, report.EventKey, report.ReasonCodeKey, report.TransferKey, report.HostKey, report.NameKey, report.QueueKey}

func (textHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h textHandler) WithGroup(string) slog.Handler { return h }

func (h textHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h textHandler) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.AppendSeq(slices.Clip(h.attrs), record.Attrs)
	var line strings.Builder
	if h.isDaemon {
		line.WriteString(record.Time.Format("2006-01-02T15:04:05.000Z07:00 "))
	}
	if h.namesSpeaker {
		line.WriteString(speaker(record.Level, attrs))
	}
	line.WriteString(record.Message)
	for _, attr := range attrs {
		if attr.Key != health.Key && !slices.Contains(subjectKeys, attr.Key) {
			fmt.Fprintf(&line, "; %s: %v", attr.Key, attr.Value)
		}
	}
	for _, attr := range attrs {
		if h.isDaemon && slices.Contains(subjectKeys, attr.Key) {
			line.WriteString(" " + attr.Key + "=" + quotedIfNeeded(attr.Value.String()))
		}
	}
	_, err := io.WriteString(h.w, Printable(line.String())+"\n")
	return err
}

// speaker returns the start of a line, such as "piecewise: payroll: warning: ".
func speaker(level slog.Level, attrs []slog.Attr) string {
	text := "piecewise: "
	for _, attr := range attrs {
		if attr.Key == report.AgentKey {
			text += attr.Value.String() + ": "
		}
	}
	switch {
	case level >= slog.LevelError:
		return text + "error: "
	case level >= slog.LevelWarn:
		return text + "warning: "
	}
	return text
}

// quotedIfNeeded keeps a value from passing for further attributes.
func quotedIfNeeded(value string) string {
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '=' }) {
		return strconv.Quote(value)
	}
	return value
}
