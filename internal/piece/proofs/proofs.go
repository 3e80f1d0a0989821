// Package proofs checks the proofs of delivery in a text: one a line, alone or in an event as JSON.
package proofs

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/seal"
)

// An event holds at most 64 KiB of properties, which JSON may spell six times as long.
const maxLineSize = 4 << 20

// Checker checks proofs against public keys, and maybe against a file.
type Checker struct {
	keys []*seal.PublicKey
	// keyFiles has the file of each key, by its id.
	keyFiles map[string]string

	file     string
	fileSize int64
	// checksums has those of the file that were needed so far, by algorithm.
	checksums map[string]string
}

// NewChecker reads the keys. If file is not "", only proofs of its content count.
func NewChecker(keyFiles []string, file string) (*Checker, error) {
	c := &Checker{keyFiles: map[string]string{}, file: file, checksums: map[string]string{}}
	for _, path := range keyFiles {
		keys, err := seal.LoadPublicKeys(path)
		if err != nil {
			return nil, option.Blame("key", "", err)
		}
		c.keys = append(c.keys, keys...)
		for _, key := range keys {
			c.keyFiles[key.ID()] = path
		}
	}
	if file == "" {
		return c, nil
	}
	info, err := os.Stat(file)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", file)
	}
	if err != nil {
		return nil, option.Blame("file", "", err)
	}
	c.fileSize = info.Size()
	return c, nil
}

// Result is a proof that holds, or the error of a line.
type Result struct {
	Line  int
	Err   error
	Proof *seal.Proof
	// Sender and Receiver are the files of the keys that signed.
	Sender, Receiver string
}

// String says what a proof that holds shows. It quotes what a sender has chosen.
func (r Result) String() string {
	p := r.Proof
	return fmt.Sprintf("proven: %q, %d bytes, %s %s\n  signed by %s (key %s) at %s, as the transfer %q of the host %q\n  confirmed by %s (key %s): landed as %q at %s",
		p.TargetName, p.Size, p.ChecksumAlgorithm, p.Checksum,
		r.Sender, p.SenderID, p.StartTime.Format(time.RFC3339), p.TransferID, p.SourceHost,
		r.Receiver, p.ReceiverID, p.LandedAs, p.LandedAt.Format(time.RFC3339))
}

// Tally counts lines.
type Tally struct {
	Proven, Failed int
	// Unsigned are events without a proof. OfOtherFiles hold, but are not of the checker's file.
	Unsigned, OfOtherFiles int
}

// CheckAll shows each line that is proven or fails. The text may be in UTF-16, as PowerShell writes it.
func (c *Checker) CheckAll(text io.Reader, show func(Result)) (tally Tally, err error) {
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineSize)
	number := 0
	for lines.Scan() {
		number++
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		proof, failure := c.checkLine(line)
		if failure != nil {
			tally.Failed++
			show(Result{Line: number, Err: failure})
			continue
		}
		if proof == nil {
			tally.Unsigned++
			continue
		}
		isWanted, err := c.isOfFile(proof)
		if err != nil {
			return tally, err
		}
		if !isWanted {
			tally.OfOtherFiles++
			continue
		}
		tally.Proven++
		show(Result{Line: number, Proof: proof, Sender: c.keyFiles[proof.SenderID], Receiver: c.keyFiles[proof.ReceiverID]})
	}
	if err := lines.Err(); err != nil {
		return tally, fmt.Errorf("line %d: %w", number+1, err)
	}
	return tally, nil
}

// event has the fields of an event that a proof covers.
type event struct {
	Receipt           string `json:"receipt"`
	TransferID        string `json:"transferId"`
	TargetName        string `json:"targetName"`
	SourceHost        string `json:"sourceHost"`
	Checksum          string `json:"checksum"`
	ChecksumAlgorithm string `json:"checksumAlgorithm"`
}

// checkLine returns nil for an event that has no proof.
func (c *Checker) checkLine(line string) (*seal.Proof, error) {
	var e event
	if strings.HasPrefix(line, seal.ProofPrefix) {
		e.Receipt = line
	} else if json.Unmarshal([]byte(line), &e) != nil {
		return nil, errors.New("it is neither a proof nor an event as JSON")
	}
	if e.Receipt == "" {
		return nil, nil
	}
	proof, err := seal.ParseProof(e.Receipt)
	if err != nil {
		return nil, err
	}
	if err := proof.Check(c.keys); errors.Is(err, seal.ErrUnknownKey) {
		return nil, fmt.Errorf("%w: give that with %s", err, optionname.Of("key"))
	} else if err != nil {
		return nil, err
	}
	return proof, e.checkAgrees(proof)
}

// checkAgrees keeps a sound proof from vouching for an event that says something else.
func (e event) checkAgrees(proof *seal.Proof) error {
	if e.ChecksumAlgorithm != "" && e.ChecksumAlgorithm != proof.ChecksumAlgorithm {
		e.Checksum = "" // the receiver was asked for another kind
	}
	for _, field := range []struct{ name, said, signed string }{
		{"transferId", e.TransferID, proof.TransferID},
		{"targetName", e.TargetName, proof.TargetName},
		{"sourceHost", e.SourceHost, proof.SourceHost},
		{"checksum", e.Checksum, proof.Checksum},
	} {
		asInJSON := string([]rune(field.signed)) // which replaces each byte that is not UTF-8
		if field.said != "" && field.said != asInJSON {
			return fmt.Errorf("its %s is %.300q, but %.300q was signed", field.name, field.said, field.signed)
		}
	}
	return nil
}

func (c *Checker) isOfFile(proof *seal.Proof) (bool, error) {
	if c.file == "" {
		return true, nil
	}
	if proof.Size != c.fileSize {
		return false, nil
	}
	sum, err := c.checksumOfFile(proof.ChecksumAlgorithm)
	return sum == proof.Checksum, err
}

func (c *Checker) checksumOfFile(name string) (string, error) {
	if sum, found := c.checksums[name]; found {
		return sum, nil
	}
	algorithm, err := checksum.Parse(name)
	if err != nil {
		return "", err
	}
	content, err := os.Open(c.file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	c.checksums[name], err = algorithm.Of(content)
	return c.checksums[name], err
}
