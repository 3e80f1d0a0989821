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

	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// AgentKey is the attribute that names the sender or receiver that speaks.
const AgentKey = "agent"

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

// NewLogger writes lines of text for people, or JSON objects with their times.
func NewLogger(w io.Writer, format string) *slog.Logger {
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(textHandler{w: w})
}

type textHandler struct {
	w     io.Writer
	attrs []slog.Attr
}

func (textHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h textHandler) WithGroup(string) slog.Handler { return h }

func (h textHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return textHandler{h.w, slices.Concat(h.attrs, attrs)}
}

func (h textHandler) Handle(_ context.Context, record slog.Record) error {
	speaker := "piecewise: "
	details := ""
	add := func(attr slog.Attr) bool {
		if attr.Key == AgentKey {
			speaker += attr.Value.String() + ": "
		} else if attr.Key != health.Key {
			details += fmt.Sprintf("; %s: %v", attr.Key, attr.Value)
		}
		return true
	}
	for _, attr := range h.attrs {
		add(attr)
	}
	record.Attrs(add)
	if record.Level >= slog.LevelError {
		speaker += "error: "
	} else if record.Level >= slog.LevelWarn {
		speaker += "warning: "
	}
	_, err := io.WriteString(h.w, Printable(speaker+record.Message+details)+"\n")
	return err
}
