package seal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

var key = Key{1, 2, 3}

func plainPiece(id string, number int64) *message.Piece {
	return &message.Piece{
		TransferID: id, PieceNumber: number, TotalPieceCount: 2, TargetName: "pay.csv", StartTime: time.Unix(1e9, 5), SourceHost: "a",
		Checksum: "00ff00ff", FileSize: new(int64(12)), Permissions: "0600", FileInfo: "{}", Body: []byte("secret"),
	}
}

func sealedPiece(t testing.TB) *message.Piece {
	p := plainPiece("id", 1)
	if err := new(Sealer).Seal(p, key); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRoundTripWithPropertiesThatABrokerAdded(t *testing.T) {
	p := sealedPiece(t)
	stored, _ := p.MarshalBinary()
	if bytes.Contains(stored, []byte("secret")) || bytes.Contains(stored, []byte("00ff00ff")) || bytes.Equal(p.Body, sealedPiece(t).Body) {
		t.Fatalf("something is in the clear, or a nonce repeats: %q", stored)
	}
	properties := p.Properties()
	properties["x-delivery-count"] = 3
	p = message.FromProperties(properties, p.Body)
	if used, err := new(Sealer).Open(p, []Key{{9}, key}); err != nil || used != key || string(p.Body) != "secret" || p.Checksum != "00ff00ff" {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestNoChangeGoesUnnoticed(t *testing.T) {
	for scheme, way := range ways(t) {
		t.Run(scheme, func(t *testing.T) { noChangeGoesUnnoticed(t, way) })
	}
}

func noChangeGoesUnnoticed(t *testing.T, way way) {
	sealed := func(t *testing.T, id string, number int64) *message.Piece {
		p := plainPiece(id, number)
		must(t, way.seal(p))
		return p
	}
	p := sealed(t, "id", 1)
	must(t, way.open(new(*p)))
	expectRefusal := func(what string, changed *message.Piece) {
		if way.open(changed) == nil {
			t.Errorf("%s went unnoticed", what)
		}
	}
	for name, value := range p.Properties() {
		if name == "PieceHash" || name == "PieceSize" {
			continue
		}
		altered, removed := p.Properties(), p.Properties()
		switch value := value.(type) {
		case int64:
			altered[name] = value + 1
		case string:
			altered[name] = "1" + value[1:] + strings.Repeat("0", strings.Count(value[:1], "1"))
		}
		expectRefusal("another "+name, message.FromProperties(altered, p.Body))
		if delete(removed, name); value != int64(0) {
			expectRefusal("no "+name, message.FromProperties(removed, p.Body))
		}
	}
	added := *p
	added.ReplyTo = strings.Repeat("a", 32)
	expectRefusal("a new property", &added)
	bodies := [][]byte{nil, p.Body[:len(p.Body)-1], sealed(t, "id", 2).Body, sealed(t, "other", 1).Body}
	for i := 0; i < len(p.Body); i += 1 + len(p.Body)/500 {
		bodies = append(bodies, bytes.Clone(p.Body))
		bodies[len(bodies)-1][i] ^= 1
	}
	for i, body := range bodies {
		expectRefusal(fmt.Sprint("body ", i), message.FromProperties(p.Properties(), body))
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	made, err := Generate(path)
	if err != nil {
		t.Fatal(err)
	}
	text := testtool.ReadFile(t, path)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n\r\n"), strings.ToUpper(text), utf16} {
		testtool.WriteFile(t, path, saved)
		if keys, err := Load(path); err != nil || len(keys) != 1 || keys[0] != made {
			t.Errorf("%q gave %v, %v", saved, keys, err)
		}
	}
	secret := fmt.Sprintf("%x", made[:8])
	testtool.WriteFile(t, path, text[:len(text)-3])
	_, cutErr := Load(path)
	_, pastedErr := Load(text)
	if said := fmt.Sprintf("%v %v %x %#v", cutErr, pastedErr, made, made); cutErr == nil || pastedErr == nil || strings.Contains(said, secret) {
		t.Errorf("said %s", said)
	}
}

func TestAKeyStaysOutOfLogs(t *testing.T) {
	var log strings.Builder
	options := struct{ Keys []Key }{[]Key{{201, 202, 203}}}
	for _, handler := range []slog.Handler{slog.NewJSONHandler(&log, nil), slog.NewTextHandler(&log, nil)} {
		slog.New(handler).Info("starting", "options", options, "key", options.Keys[0])
	}
	if regexp.MustCompile("201.202|c9cacb").MatchString(log.String()) || strings.Count(log.String(), options.Keys[0].ID()) != 4 {
		t.Errorf("the log has %s", &log)
	}
}

func TestMistakesHaveTheirOwnErrors(t *testing.T) {
	var sealer Sealer
	later := sealedPiece(t)
	later.Sealing = "v9"
	for want, p := range map[error]*message.Piece{ErrNotSealed: {}, ErrUnknownKey: sealedPiece(t), ErrUnknownScheme: later} {
		if _, err := sealer.Open(p, []Key{NewKey()}); !errors.Is(err, want) || strings.Contains(err.Error(), "--") {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if sealer.Seal(&message.Piece{}, Key{}) == nil || sealer.Seal(sealedPiece(t), key) == nil {
		t.Error("it sealed with a key of zeros, or a second time")
	}
}

// FuzzUnseal covers shared keys, and FuzzOpenWith key pairs.
func FuzzUnseal(f *testing.F) {
	original, _ := sealedPiece(f).MarshalBinary()
	properties := sealedPiece(f)
	f.Add(original, []byte(nil), "")
	bodyOnly := plainPiece("id", 1)
	if err := new(Sealer).SealBody(bodyOnly, key); err != nil {
		f.Fatal(err)
	}
	earlier, _ := bodyOnly.MarshalBinary()
	f.Add(earlier, []byte(nil), "")
	f.Add([]byte(nil), properties.Body, properties.Checksum)
	f.Fuzz(func(t *testing.T, stored, body []byte, checksum string) {
		p := new(message.Piece)
		if p.UnmarshalBinary(stored) != nil {
			*p = *properties
			p.Body, p.Checksum = body, checksum
		}
		before := p.Checksum
		_, err := new(Sealer).Open(p, []Key{key})
		if err == nil && (string(p.Body) != "secret" || p.TargetName != "pay.csv" || p.PieceNumber != 1) {
			t.Errorf("a forgery passed: %+v", p)
		}
		if errors.Is(err, errForged) && p.Checksum != before {
			t.Errorf("a refused piece was changed: %+v", p)
		}
	})
}
