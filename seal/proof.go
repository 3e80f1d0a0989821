package seal

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/message"
)

// ProofPrefix starts the text of a proof.
const ProofPrefix = "piecewise-proof-v1."

// SignatureProperty is the property of a last piece that holds its sender's key id and signature.
const SignatureProperty = "piecewise.signature"

// ErrBadProof marks a proof or a signature that is malformed, or does not hold.
var ErrBadProof = errors.New("the signature does not hold")

var base64URL = base64.RawURLEncoding.Strict()

// Statement is what a sender signs of a file.
type Statement struct {
	// SenderID is the id of the key that signed.
	SenderID                    string
	TransferID                  string
	TargetName, SourceHost      string
	StartTime                   time.Time
	Size                        int64
	ChecksumAlgorithm, Checksum string
}

// Proof is a sender's signed statement, to which a receiver has added, and signed, that the
// file has landed. Its text is one line.
type Proof struct {
	Statement
	// ReceiverID is the id of the receiver's key.
	ReceiverID string
	LandedAs   string
	LandedAt   time.Time

	// Each signature covers all of the text before it.
	bySender, byReceiver signedText
}

type signedText struct {
	text      string
	signature []byte
}

func (s signedText) String() string { return s.text + "." + base64URL.EncodeToString(s.signature) }

func (s signedText) check(whose, id string, keys []*PublicKey) error {
	for _, key := range keys {
		if key.ID() != id {
			continue
		}
		if !ed25519.Verify(key.verifying, []byte(s.text), s.signature) {
			return fmt.Errorf("%w: the %s's key %s did not sign this", ErrBadProof, whose, id)
		}
		return nil
	}
	return fmt.Errorf("%w: it is signed with the %s's key %.40s", ErrUnknownKey, whose, id)
}

func (i *Identity) sign(text string) signedText {
	return signedText{text: text, signature: ed25519.Sign(i.signing, []byte(text))}
}

var signable = []checksum.Algorithm{checksum.SHA256, checksum.SHA512, checksum.BLAKE3}

// CheckAlgorithm refuses a checksum for which two files with the same value can be made.
func CheckAlgorithm(name string) error {
	algorithm, err := checksum.Parse(name)
	if err == nil && !slices.Contains(signable, algorithm) {
		return fmt.Errorf("a signature of a checksum by %s would prove nothing: use SHA256, SHA512 or BLAKE3", algorithm)
	}
	return err
}

// statementText returns what is signed of a transfer, given the properties of its last piece.
func statementText(senderID string, p *message.Piece) (string, error) {
	if p.FileSize == nil || p.Checksum == "" {
		return "", errors.New("a signed transfer needs a FileSize and a Checksum on its last piece")
	}
	if err := CheckAlgorithm(p.ChecksumAlgorithm); err != nil {
		return "", err
	}
	algorithm, _ := checksum.Parse(p.ChecksumAlgorithm)
	return ProofPrefix + encodeFields(url.Values{
		"sender": {senderID}, "transfer": {p.TransferID}, "name": {p.TargetName}, "host": {p.SourceHost}, "started": {formatTime(p.StartTime)},
		"size": {strconv.FormatInt(*p.FileSize, 10)}, "algorithm": {string(algorithm)}, "checksum": {strings.ToLower(p.Checksum)},
	}), nil
}

// encodeFields uses the form of a URL's query, which, unlike JSON, keeps names that are not UTF-8.
func encodeFields(fields url.Values) string { return base64URL.EncodeToString([]byte(fields.Encode())) }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// Sign adds the sender's signature of the whole file to the last piece of a transfer.
func (i *Identity) Sign(last *message.Piece) error {
	text, err := statementText(i.ID(), last)
	if err != nil {
		return err
	}
	extra := map[string]any{}
	maps.Copy(extra, last.Extra) // other pieces may share the map
	extra[SignatureProperty] = i.ID() + "." + base64URL.EncodeToString(i.sign(text).signature)
	last.Extra = extra
	return nil
}

func signedStatement(last *message.Piece) (senderID string, statement signedText, err error) {
	property, _ := last.Extra[SignatureProperty].(string)
	senderID, encoded, isSigned := strings.Cut(property, ".")
	if !isSigned {
		return "", statement, fmt.Errorf("%w: the last piece has no %s", ErrBadProof, SignatureProperty)
	}
	if statement.signature, err = base64URL.DecodeString(encoded); err != nil {
		return "", statement, fmt.Errorf("%w: %s is malformed", ErrBadProof, SignatureProperty)
	}
	statement.text, err = statementText(senderID, last)
	return senderID, statement, err
}

// CheckSignature checks that one of the keys has signed the transfer that a last piece
// describes. Whether the file has that Checksum is for the caller to check.
func CheckSignature(last *message.Piece, keys []*PublicKey) error {
	senderID, statement, err := signedStatement(last)
	if err != nil {
		return err
	}
	return statement.check("sender", senderID, keys)
}

// Confirm returns the text of the proof that a signed transfer has landed under a name.
func (i *Identity) Confirm(last *message.Piece, landedAs string, landedAt time.Time) (string, error) {
	_, statement, err := signedStatement(last)
	if err != nil {
		return "", err
	}
	landing := encodeFields(url.Values{"receiver": {i.ID()}, "name": {landedAs}, "landed": {formatTime(landedAt)}})
	return i.sign(statement.String() + "." + landing).String(), nil
}

// ParseProof reads a proof. Believe nothing in it before Check.
func ParseProof(text string) (*Proof, error) {
	errMalformed := fmt.Errorf("%w: the proof is cut short or malformed", ErrBadProof)
	rest, hasPrefix := strings.CutPrefix(text, ProofPrefix)
	parts := strings.SplitN(rest, ".", 5)
	if !hasPrefix || len(parts) != 4 || strings.ContainsAny(rest, "\r\n") {
		return nil, errMalformed
	}
	var decoded [4][]byte
	for i, part := range parts {
		var err error
		if decoded[i], err = base64URL.DecodeString(part); err != nil {
			return nil, errMalformed
		}
	}
	p := &Proof{bySender: signedText{text: ProofPrefix + parts[0], signature: decoded[1]}}
	p.byReceiver = signedText{text: p.bySender.String() + "." + parts[2], signature: decoded[3]}
	if errors.Join(p.readStatement(string(decoded[0])), p.readLanding(string(decoded[2]))) != nil {
		return nil, errMalformed
	}
	return p, nil
}

func (p *Proof) readStatement(query string) error {
	fields, queryErr := url.ParseQuery(query)
	size, sizeErr := strconv.ParseInt(fields.Get("size"), 10, 64)
	started, timeErr := time.Parse(time.RFC3339Nano, fields.Get("started"))
	p.Statement = Statement{
		SenderID: fields.Get("sender"), TransferID: fields.Get("transfer"), TargetName: fields.Get("name"), SourceHost: fields.Get("host"),
		StartTime: started, Size: size, ChecksumAlgorithm: fields.Get("algorithm"), Checksum: fields.Get("checksum"),
	}
	_, senderErr := hex.DecodeString(p.SenderID)
	_, checksumErr := hex.DecodeString(p.Checksum)
	return errors.Join(queryErr, sizeErr, timeErr, senderErr, checksumErr, CheckAlgorithm(p.ChecksumAlgorithm))
}

func (p *Proof) readLanding(query string) error {
	fields, queryErr := url.ParseQuery(query)
	landed, timeErr := time.Parse(time.RFC3339Nano, fields.Get("landed"))
	p.ReceiverID = fields.Get("receiver")
	p.LandedAs = fields.Get("name")
	p.LandedAt = landed
	_, receiverErr := hex.DecodeString(p.ReceiverID)
	return errors.Join(queryErr, timeErr, receiverErr)
}

// Check checks both signatures. The keys must include those of SenderID and ReceiverID.
func (p *Proof) Check(keys []*PublicKey) error {
	if err := p.CheckSender(keys); err != nil {
		return err
	}
	return p.CheckReceiver(keys)
}

// CheckSender checks the signature of the Statement.
func (p *Proof) CheckSender(keys []*PublicKey) error {
	return p.bySender.check("sender", p.SenderID, keys)
}

// CheckReceiver checks the receiver's signature, which covers the whole proof.
func (p *Proof) CheckReceiver(keys []*PublicKey) error {
	return p.byReceiver.check("receiver", p.ReceiverID, keys)
}
