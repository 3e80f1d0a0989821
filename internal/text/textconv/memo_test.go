package textconv

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/message"
)

// convertAtOnce converts a source as one block, and describes the result or the error.
func convertAtOnce(source []byte, p *message.Piece, target Target, hasMemo bool) string {
	c, err := newConverter(p, target, source)
	if err != nil {
		return err.Error()
	}
	defer c.text.memo.release()
	if !hasMemo {
		c.text.memo = nil
	}
	_, err = c.convert(source, true)
	return fmt.Sprintf("%v: %q", err, c.text.output)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestTheMemoChangesNoByteAndNoError(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	encodings := []string{"UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "IBM037", "cp1252", "sjis", "EUC-JP", "GB18030"}
	converted := 0
	const rounds = 1500
	for range rounds {
		from := lookup(t, pick(random, encodings...))
		target := Target{Encoding: pick(random, "", "UTF-8", pick(random, encodings...)), Newline: pick(random, "", "lf", "crlf")}
		piece := pick(random, named(from.Name), named(from.Name), fixed(from.Name, 1+random.Int64N(9)), separated(from.Name, pick(random, "|", `\r`, `\n`)))
		piece.BinaryIndicator = random.IntN(8) == 0

		var alphabet [][]byte
		for word := range strings.SplitSeq("a,bcdefghi,0,\x00,|,\r,\n,\r\n,\u0085,é,Ж,€,表,ポ,丂,😀,\ufeff,\ufffd,\u0a0d", ",") {
			if encoded, err := from.Encoding.NewEncoder().Bytes([]byte(word)); err == nil && random.IntN(2) == 0 {
				alphabet = append(alphabet, encoded)
			}
		}
		var source []byte
		for size := pick(random, 20, 100, 200, stride+100); len(source) < size && len(alphabet) > 0; {
			source = append(source, pick(random, alphabet...)...)
		}
		if len(source) > 0 && random.IntN(4) == 0 {
			source[random.IntN(len(source))] = byte(random.Uint32())
			source = source[:len(source)-random.IntN(2)]
		}

		got := convertAtOnce(source, piece, target, true)
		if want := convertAtOnce(source, piece, target, false); got != want {
			t.Fatalf("%q in %s to %+v:\n got %s\nwant %s", source, from.Name, target, got, want)
		}
		if strings.HasPrefix(got, "<nil>") {
			converted++
		}
	}
	if converted < rounds/4 || converted > rounds*9/10 {
		t.Errorf("%d of %d sources were converted, so one outcome is hardly tested", converted, rounds)
	}
}
