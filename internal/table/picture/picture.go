// Package picture knows how COBOL stores a value: what a field's PICTURE, USAGE and SIGN
// clauses mean, how many bytes it takes, and how to read them.
package picture

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// The usages, as a schema spells them.
const (
	Display      = "display"
	National     = "national" // text in UTF-16
	Binary       = "comp"     // big-endian
	ShortFloat   = "comp-1"
	LongFloat    = "comp-2"
	Packed       = "comp-3"
	NativeBinary = "comp-5" // in the machine's byte order
	BarePacked   = "comp-6" // without a sign
	TightBinary  = "comp-x" // big-endian, in as few bytes as can be
)

// The places of a sign among a number's digits, as a schema spells them.
const (
	Trailing         = "trailing"
	Leading          = "leading"
	TrailingSeparate = "trailing-separate"
	LeadingSeparate  = "leading-separate"
)

var (
	usages = []string{Display, National, Binary, ShortFloat, LongFloat, Packed, NativeBinary, BarePacked, TightBinary}
	signs  = []string{Trailing, Leading, TrailingSeparate, LeadingSeparate}
)

// Clauses describe a field. An empty one was left out.
type Clauses struct {
	Picture, Usage, Sign string
	BlankWhenZero        bool
}

// Class is the family of a field's values.
type Class int

// The classes.
const (
	Text       Class = iota
	Number           // zoned, packed or binary
	Edited           // a number as it is printed, such as $1,250.00CR
	Scientific       // a number as it is printed, with an exponent
	Float
)

// Field is what some clauses mean.
type Field struct {
	Class       Class
	Usage, Sign string
	// Size is in bytes. A binary field may be given another, since compilers differ.
	Size int
	// Digits counts those that are stored, and Scale those behind the point. The Ps
	// of a picture can make Scale larger than Digits, or negative.
	Digits, Scale int
	IsSigned      bool

	blankIsZero bool
	symbols     []rune // of an Edited field: one for each byte
	point       rune
}

// Compile checks the clauses. The decimal mark is "," for DECIMAL-POINT IS COMMA, and may be empty.
func (c Clauses) Compile(decimalMark string) (*Field, error) {
	f := &Field{Usage: cmp.Or(c.Usage, Display), Sign: c.Sign, blankIsZero: c.BlankWhenZero}
	isFloat := f.Usage == ShortFloat || f.Usage == LongFloat
	switch {
	case !slices.Contains(usages, f.Usage):
		return nil, fmt.Errorf("the usage %q is none of %s", c.Usage, strings.Join(usages, ", "))
	case c.Sign != "" && !slices.Contains(signs, c.Sign):
		return nil, fmt.Errorf("the sign %q is none of %s", c.Sign, strings.Join(signs, ", "))
	case isFloat && c.Picture != "":
		return nil, fmt.Errorf("a %s field has no picture", f.Usage)
	case isFloat:
		f.Class = Float
	case c.Picture == "":
		return nil, errors.New("it needs a picture")
	default:
		if err := f.readPicture(c.Picture, decimalMark); err != nil {
			return nil, fmt.Errorf("the picture %.60s %w", c.Picture, err)
		}
	}
	return f, f.applyUsage()
}

// applyUsage turns Size from a count of the picture's positions into one of bytes.
func (f *Field) applyUsage() error {
	isZoned := f.Class == Number && f.Usage == Display
	switch {
	case f.Sign != "" && !isZoned:
		return errors.New("only a number of the usage display can have a sign clause")
	case f.Usage == Display:
		f.IsSigned = f.IsSigned || f.Sign != ""
		if f.Sign == LeadingSeparate || f.Sign == TrailingSeparate {
			f.Size++
		}
	case f.Usage == National && f.Class == Text:
		f.Size *= 2
	case f.Usage == National:
		return errors.New("a number of the usage national cannot be read; describe it as PIC N")
	case f.Usage == ShortFloat:
		f.Size = 4
	case f.Usage == LongFloat:
		f.Size = 8
	case f.Class == Text && f.IsBinary() && f.Usage != Binary && f.Size <= 8: // PIC XX COMP-X counts bytes
		f.Class = Number
	case f.Class != Number:
		return fmt.Errorf("a %s field needs a picture of only S, 9, V and P", f.Usage)
	case f.Usage == BarePacked && f.IsSigned:
		return errors.New("compilers differ on a comp-6 field with a sign; describe it as comp-3 or comp")
	default:
		f.Size = f.numberSize()
	}
	return nil
}

func (f *Field) numberSize() int {
	switch {
	case f.Usage == Packed:
		return f.Digits/2 + 1
	case f.Usage == BarePacked:
		return (f.Digits + 1) / 2
	case f.Usage == TightBinary || f.Digits > rows.NarrowPrecision:
		bits := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(f.Digits)), nil).BitLen()
		if f.IsSigned || f.Usage != TightBinary {
			bits++
		}
		return (bits + 7) / 8
	case f.Digits <= 4:
		return 2
	case f.Digits <= 9:
		return 4
	}
	return 8
}

// IsBinary reports whether the field is an integer in two's complement.
func (f *Field) IsBinary() bool {
	return f.Usage == Binary || f.Usage == NativeBinary || f.Usage == TightBinary
}

// IsExact reports whether the field holds an integer or a decimal.
func (f *Field) IsExact() bool { return f.Class == Number || f.Class == Edited }

// Resize refuses a size that the field cannot have.
func (f *Field) Resize(size int) error {
	const longestBinary = 16
	isAllowed := size == f.Size || (f.IsBinary() && size <= longestBinary)
	if !isAllowed {
		return fmt.Errorf("its picture and usage take %d bytes, but its width is %d", f.Size, size)
	}
	f.Size = size
	return nil
}

// Type returns the type of a column for the field's values.
func (f *Field) Type() rows.Type {
	switch f.Class {
	case Text:
		return rows.Type{Kind: rows.String}
	case Float, Scientific:
		return rows.Type{Kind: rows.Float}
	}
	precision := min(max(f.mostDigits()-min(f.Scale, 0), f.Scale), rows.MaxPrecision)
	isWord := f.IsBinary() && f.Size == 8 && f.IsSigned && f.Scale == 0
	if isWord || (f.Scale <= 0 && precision <= rows.NarrowPrecision) {
		return rows.Type{Kind: rows.Integer}
	}
	return rows.Type{Kind: rows.Decimal, Precision: precision, Scale: max(f.Scale, 0)}
}

// mostDigits allows for binary values that are larger than their picture, as DB2's integers often are.
func (f *Field) mostDigits() int {
	isHeldToPicture := f.Usage == Binary && f.Size >= 8
	switch {
	case !f.IsBinary():
		return f.Digits
	case isHeldToPicture:
		return max(f.Digits, rows.NarrowPrecision)
	}
	return max(f.Digits, len(new(big.Int).Lsh(big.NewInt(1), uint(8*f.Size)).String()))
}
