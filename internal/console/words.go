package console

import (
	"encoding/hex"
	"fmt"
	"html/template"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// A page shows this many characters of a text from outside.
const longestText = 2000

// functions are those that the templates call. They give plain text, which html/template escapes.
var functions = template.FuncMap{
	"text":     func(text string) string { return terminal.Printable(clip(text, longestText)) },
	"sentence": sentence,
	"join":     func(texts []string) string { return strings.Join(texts, ", ") },
	"ends":     ends,
	"cause":    causeOf,
	"event":    eventName,
	"hex":      hex.EncodeToString,
	"size":     report.Size,
	"number":   grouped,
	"int64":    func(n int) int64 { return int64(n) },
	"count": func(n int64, noun string) string {
		return grouped(n) + strings.TrimLeft(report.Count(n, noun), "-0123456789")
	},
	"plus":     func(a, b int) int { return a + b },
	"clock":    func(t time.Time) string { return clock(t.Local()) },
	"ownClock": clock,
	"ago":      func(t time.Time) string { return span(int64(time.Since(t).Seconds())) },
	"span":     span,
	"sizeOf":   sizeOf,
	"badge":    badgeOf,
	"outcomes": func() []history.Outcome { return history.Outcomes },
	"chart":    chartsOf,
	"pieceMap": pieceMapOf,
	"percent":  percentOf,
}

func clip(text string, most int) string {
	start := fmt.Sprintf("%.*s", most, text)
	if len(start) < len(text) {
		return start + "…"
	}
	return text
}

// sentence begins a text with a capital. It is for texts that start with our own word, and not with a name.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// ends lists folders by their last names, and URLs whole.
func ends(places []string) string {
	var short []string
	for _, place := range places {
		if !redact.IsURL(place) {
			place = filepath.Base(place)
		}
		short = append(short, place)
	}
	return strings.Join(short, ", ")
}

// causeOf leaves out the id and the advice for a terminal, for which a page has a link and buttons.
func causeOf(p view.Problem) string {
	cause := strings.Replace(p.Cause, " (TransferId "+p.ID+")", "", 1)
	cause = strings.TrimSuffix(cause, ", or dismiss "+p.ID)
	if at := strings.LastIndex(cause, "; retry, cancel or dismiss it "); at >= 0 && p.Kind == health.SetAside {
		return cause[:at]
	}
	return cause
}

var capital = regexp.MustCompile(`[A-Z]`)

// eventName spells fileSent as "File sent".
func eventName(kind report.Kind) string {
	return sentence(strings.ToLower(capital.ReplaceAllString(string(kind), " $0")))
}

func grouped(n int64) string { return humanize.Comma(n) }

func clock(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }

// span spells seconds roughly.
func span(seconds int64) string {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case seconds < 2*minute:
		return fmt.Sprint(max(seconds, 0), " s")
	case seconds < 2*hour:
		return fmt.Sprint(seconds/minute, " min")
	case seconds < 2*day:
		return fmt.Sprint(seconds/hour, " h")
	}
	return fmt.Sprint(seconds/day, " days")
}

func sizeOf(e history.Entry) string {
	if size, isKnown := e.Size(); isKnown {
		return report.Size(size)
	}
	return ""
}

// badge shows a state by its word, by the shape of its icon, and only then by its colour.
type badge struct{ Word, Tone, Icon string }

var looks = map[string]badge{
	"running": {Tone: "good", Icon: "check"}, "landed": {Tone: "good", Icon: "check"}, "on-time": {Tone: "good", Icon: "check"}, "loaded": {Tone: "good", Icon: "check"},
	"sent": {Tone: "busy", Icon: "out"}, "sending": {Tone: "busy", Icon: "out"}, "resent": {Tone: "busy", Icon: "out"},
	"receiving": {Tone: "busy", Icon: "in"}, "landing": {Tone: "busy", Icon: "in"},
	"due": {Tone: "busy", Icon: "clock"}, "awaiting-receipt": {Tone: "busy", Icon: "clock"},
	"waiting": {Tone: "warn", Icon: "clock"}, "arrived-late": {Tone: "warn", Icon: "clock"}, "paused": {Tone: "warn", Icon: "pause"},
	"stalled": {Tone: "warn", Icon: "alert"}, "partly-loaded": {Tone: "warn", Icon: "alert"}, "no-receipt": {Tone: "warn", Icon: "clock"},
	"late":   {Tone: "bad", Icon: "clock"},
	"failed": {Tone: "bad", Icon: "cross"}, "refused": {Tone: "bad", Icon: "cross"}, "set-aside": {Tone: "bad", Icon: "cross"}, "not-sent": {Tone: "bad", Icon: "cross"},
	"stopped": {Tone: "bad", Icon: "stop"}, "no-room": {Tone: "bad", Icon: "alert"}, "arrival-command": {Tone: "bad", Icon: "alert"}, "unreadable": {Tone: "bad", Icon: "alert"},
	"cancelled": {Tone: "plain", Icon: "cross"},
}

// badgeOf takes a word in place of the state's own, if one is given.
func badgeOf(state string, word ...string) badge {
	b, isKnown := looks[state]
	if !isKnown {
		b = badge{Tone: "plain", Icon: "dash"}
	}
	b.Word = sentence(strings.ReplaceAll(state, "-", " "))
	if len(word) > 0 {
		b.Word = word[0]
	}
	return b
}
