package proofs_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/proofs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachLineIsProvenFailsOrIsCountedAsUnchecked(t *testing.T) {
	t.Chdir(t.TempDir())
	testtool.WriteFile(t, "same", "data")
	testtool.WriteFile(t, "other", "DATA")
	last := &message.Piece{TransferID: "id", TargetName: "caf\xe9\x1b", FileSize: new(int64(4)), Checksum: fmt.Sprintf("%x", sha256.Sum256([]byte("data")))}
	if err := must(seal.GenerateIdentity("branch")).Sign(last); err != nil {
		t.Fatal(err)
	}
	proof := must(must(seal.GenerateIdentity("office")).Confirm(last, "branch/"+last.TargetName, time.Now()))
	event := func(fields map[string]string) string {
		fields["receipt"] = proof
		return string(must(json.Marshal(fields)))
	}
	for name, c := range map[string]struct {
		text, file string
		want       proofs.Tally
	}{
		"alone":             {"\n " + proof + "\r\n", "", proofs.Tally{Proven: 1}},
		"in UTF-16":         {"\xff\xfe" + strings.Join(strings.Split(proof, ""), "\x00") + "\x00", "", proofs.Tally{Proven: 1}},
		"of the file":       {proof, "same", proofs.Tally{Proven: 1}},
		"of another":        {proof, "other", proofs.Tally{OfOtherFiles: 1}},
		"in an event":       {event(map[string]string{"targetName": last.TargetName, "checksum": last.Checksum}), "", proofs.Tally{Proven: 1}},
		"another algorithm": {event(map[string]string{"checksum": "00", "checksumAlgorithm": "MD5"}), "", proofs.Tally{Proven: 1}},
		"another checksum":  {event(map[string]string{"checksum": "00", "checksumAlgorithm": "SHA256"}), "", proofs.Tally{Failed: 1}},
		"another name":      {event(map[string]string{"targetName": "other"}), "", proofs.Tally{Failed: 1}},
		"among others":      {"{}\nnonsense\n" + proof[:200] + "\n" + proof, "", proofs.Tally{Unsigned: 1, Failed: 2, Proven: 1}},
	} {
		checker := must(proofs.NewChecker([]string{"branch.pub", "office.pub"}, c.file))
		tally, err := checker.CheckAll(strings.NewReader(c.text), func(r proofs.Result) {
			if r.Err == nil && (r.Sender != "branch.pub" || r.Receiver != "office.pub" || strings.Contains(r.String(), "\x1b")) {
				t.Errorf("%s: it shows %q", name, r)
			}
		})
		if tally != c.want || err != nil {
			t.Errorf("%s: got %+v, %v", name, tally, err)
		}
	}
}
