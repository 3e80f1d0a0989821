package message

import (
	"errors"
	"fmt"
	"strings"
)

// ErrCorrupt marks a piece that was damaged on its way.
var ErrCorrupt = errors.New("the piece is corrupt")

const replyTokenLength = 32

// Validate checks the properties against the format and the body against its
// hash. It does not judge TargetName, which only a receiver can do.
func (p *Piece) Validate() error {
	for _, check := range []func() error{p.checkVersion, p.checkTypes, p.checkValues, p.checkLimits, p.checkBody} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// IsReplyToken reports whether token is a well-formed ReplyTo value.
func IsReplyToken(token string) bool {
	return len(token) == replyTokenLength && strings.Trim(token, "0123456789abcdef") == ""
}

func (p *Piece) checkVersion() error {
	if p.IsOfLaterFormat() {
		return fmt.Errorf("FormatVersion is %d and this Piecewise reads such a piece up to %d: upgrade it, then retry the transfer",
			p.FormatVersion, p.latestVersion())
	}
	return nil
}

// IsOfLaterFormat reports whether only a later release can read the piece.
func (p *Piece) IsOfLaterFormat() bool { return p.FormatVersion > p.latestVersion() }

// latestVersion returns the FormatVersion of this kind of piece.
func (p *Piece) latestVersion() int64 {
	switch {
	case p.Delta != "" || p.TargetName == BundleName || p.TargetName == ParityName || p.TargetName == TallyName:
		return ExtendedFormatVersion
	case p.Sealing != "" || p.TargetName == CancelName:
		return SealedFormatVersion
	}
	return FormatVersion
}

func (p *Piece) checkTypes() error {
	if len(p.lacks) > 0 {
		return fmt.Errorf("the piece lacks the required %s", strings.Join(p.lacks, ", "))
	}
	if len(p.Extra) == 0 {
		return nil
	}
	for _, property := range p.properties() {
		if value, found := p.Extra[property.name]; found {
			return fmt.Errorf("%s must be %s, not %.60q", property.name, property.field.kind(), fmt.Sprint(value))
		}
	}
	return nil
}

func (p *Piece) checkValues() error {
	switch {
	case p.TransferID == "":
		return errors.New("TransferId is empty")
	case p.TargetName == "":
		return errors.New("TargetName is empty")
	case p.PieceNumber < 1:
		return fmt.Errorf("PieceNumber is %d, but pieces count from 1", p.PieceNumber)
	case p.TotalPieceCount != 0 && p.PieceNumber > p.TotalPieceCount:
		return fmt.Errorf("PieceNumber %d is beyond TotalPieceCount %d", p.PieceNumber, p.TotalPieceCount)
	case p.FormatVersion < 0:
		return fmt.Errorf("FormatVersion is negative: %d", p.FormatVersion)
	case p.FileSize != nil && *p.FileSize < 0:
		return fmt.Errorf("FileSize is negative: %d", *p.FileSize)
	case p.RepeatedHeaderSize < 0:
		return fmt.Errorf("RepeatedHeaderSize is negative: %d", p.RepeatedHeaderSize)
	case p.RecordLength < 0:
		return fmt.Errorf("RecordLength is negative: %d", p.RecordLength)
	case p.ReplyTo != "" && !IsReplyToken(p.ReplyTo):
		return fmt.Errorf("ReplyTo must be %d lower-case hex digits, not %.60q", replyTokenLength, p.ReplyTo)
	}
	return nil
}

func (p *Piece) checkLimits() error {
	if len(p.Body) > MaxBodySize {
		return bodyTooLarge(int64(len(p.Body)))
	}
	if len(p.Extra) == 0 && p.textSize() < MaxPropertiesSize/2 {
		return nil // names and numbers cannot fill the other half
	}
	encoded, err := p.appendProperties(nil)
	if err == nil && len(encoded) > MaxPropertiesSize {
		return errPropertiesTooLarge
	}
	return err
}

func (p *Piece) textSize() (size int) {
	for _, property := range p.properties() {
		if value, isText := property.field.(*text); isText {
			size += len(*value)
		}
	}
	return size
}

func (p *Piece) checkBody() error {
	if claimed, found := p.Extra[pieceSizeName]; found {
		return fmt.Errorf("%w: PieceSize says %.30s, but the body has %d bytes", ErrCorrupt, fmt.Sprintf("%#v", claimed), len(p.Body))
	}
	if p.PieceHash == "" {
		return nil
	}
	if found := HashBody(p.Body); !strings.EqualFold(found, p.PieceHash) {
		return fmt.Errorf("%w: PieceHash says %.40q, but the body hashes to %q", ErrCorrupt, p.PieceHash, found)
	}
	return nil
}

var errPropertiesTooLarge = fmt.Errorf("the properties exceed the limit of %d KiB", MaxPropertiesSize>>10)

func bodyTooLarge(size int64) error {
	return fmt.Errorf("a body of %d bytes exceeds the limit of %d MiB", size, MaxBodySize>>20)
}
