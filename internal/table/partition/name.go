// Package partition names the place of each value's rows, and sorts rows by
// value through one temporary file.
package partition

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Layout is how partitions are laid out in a table's folder.
type Layout string

// The layouts.
const (
	Hive Layout = "hive"
	Flat Layout = "flat"
	Date Layout = "date"
)

// The names of the partition for null.
const (
	HiveNull = "__HIVE_DEFAULT_PARTITION__"
	flatNull = "_EMPTY_"
	dateNull = "0000/00/00"
)

// maxName is the longest name, in bytes, on common file systems.
const maxName = 255

// ParseLayout reads a layout's name. None means Hive.
func ParseLayout(name string) (Layout, error) {
	switch layout := Layout(strings.ToLower(name)); layout {
	case "":
		return Hive, nil
	case Hive, Flat, Date:
		return layout, nil
	}
	return "", fmt.Errorf("partition-layout: %q is none of hive, flat and date", name)
}

// Scheme says how a table is partitioned.
type Scheme struct {
	Column string
	Layout Layout
}

// Find returns the position of the column, if it suits the layout.
func (s Scheme) Find(fields rows.Fields) (int, error) {
	at, err := fields.FindScalar("partition-by", s.Column)
	if err != nil {
		return 0, err
	}
	if kind := fields[at].Type.Kind; s.Layout == Date && kind != rows.Date && kind != rows.Timestamp {
		return 0, rows.Refusef("partition-layout date needs a date or a timestamp, but column %q has the type %s", s.Column, kind)
	}
	return at, nil
}

// AppendKey appends what tells a value's partition from the others: nothing for null.
func (s Scheme) AppendKey(dst []byte, column *rows.Vector, slot int) []byte {
	switch {
	case column.IsNull(slot):
		return dst
	case s.Layout == Date:
		return column.Time(slot).AppendFormat(dst, time.DateOnly)
	}
	return column.AppendText(dst, slot)
}

// Spellings returns the names that a key's partition may have, the plainest first.
// All decode to the key. The later ones are for a key such as NY when ny has its partition
// already, since some disks take those for one name.
func (s Scheme) Spellings(key string) []string {
	switch {
	case key == "":
		return []string{map[Layout]string{Hive: HiveNull, Flat: flatNull, Date: dateNull}[s.Layout]}
	case s.Layout == Date:
		year := key[:len(key)-6]
		monthAndDay := key[len(key)-6:]
		return []string{year + strings.ReplaceAll(monthAndDay, "-", "/")}
	}
	plain := escape(key, func(rune) bool { return false })
	if folded := Fold(key); folded == "null" || folded == Fold(HiveNull) || folded == Fold(flatNull) {
		_, size := utf8.DecodeRuneInString(key)
		plain = escape(key[:size], func(rune) bool { return true }) + plain[size:] // or it would be read as null
	}
	return []string{
		plain,
		escape(key, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }),
		escape(key, func(r rune) bool { return r >= utf8.RuneSelf || unicode.IsLetter(r) }),
	}
}

// Path returns where a spelling's rows go, from the table's folder.
// Table is that folder's name, and file the name of a file that is not flat.
func (s Scheme) Path(spelling, table, file, extension string) (string, error) {
	name := spelling
	rest := "/" + file + extension
	switch s.Layout {
	case Hive:
		name = s.folderPrefix() + spelling
	case Flat:
		name = table + "=" + spelling + extension
		rest = ""
	}
	if len(name) > maxName {
		return "", rows.Refusef("a value of %q is too long to name a partition: %.60s... takes %d bytes, and a name holds %d; partition by another column",
			s.Column, name, len(name), maxName)
	}
	return name + rest, nil
}

// Names reports whether a name in a table's folder is that of a partition.
func (s Scheme) Names(name, table string) bool {
	switch s.Layout {
	case Hive:
		return strings.HasPrefix(name, s.folderPrefix())
	case Flat:
		return strings.HasPrefix(name, table+"=")
	}
	return s.Layout == Date && strings.Trim(name, "0123456789") == ""
}

func (s Scheme) folderPrefix() string {
	return escape(s.Column, func(rune) bool { return false }) + "="
}

// Fold returns what a disk that ignores letter case and Unicode's forms sees of a name.
func Fold(name string) string {
	return norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(name))))
}

// escape percent-encodes what Windows, Hive or a glob would trip over, and each character for which also is true.
func escape(text string, also func(rune) bool) string {
	var name strings.Builder
	for at, r := range text {
		size := utf8.RuneLen(r)
		isBadStart := at == 0 && r == ' '
		isBadEnd := at+size == len(text) && (r == ' ' || r == '.')
		isSafe := unicode.IsPrint(r) && !strings.ContainsRune(`"#%'*/:<=>?[\]^{|}`, r)
		if isSafe && !isBadStart && !isBadEnd && !also(r) {
			name.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&name, "%%%02X", b)
		}
	}
	return name.String()
}
