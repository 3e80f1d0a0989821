// Package testmainframe writes files with descriptor words, and the extract of examples/mainframe: EBCDIC records
// of variable length, with a header, a trailer and two record types. It shares no code with their readers.
package testmainframe

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/charmap"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Copybook describes the extract's records.
func Copybook() string { return readExample("extract.cpy") }

// Schema goes with the Copybook. It leaves the record format to a flag, or to the sender.
func Schema() string { return readExample("extract.yaml") }

func readExample(name string) string {
	content, err := os.ReadFile(filepath.Join(testtool.Checkout(), "examples", "mainframe", name))
	if err != nil {
		panic(err)
	}
	return string(content)
}

// Regions are the values of REGION, which customers take in turn.
var Regions = []string{"EU", "US", "AP"}

// Extract is a file's records, and what its tables must hold.
type Extract struct {
	Records          [][]byte // with the header and the trailer
	Customers, Sales int
	Items            int
	Cents            int64 // the sum of AMOUNT
}

// New returns an extract in which customer n, from 1 on, is named "Société n" and has two sales.
// Sale n has the amount n times 1.25, negative if n is a multiple of 7, and n modulo 6 items.
func New(customers int) Extract {
	e := Extract{Customers: customers, Records: [][]byte{Text("H20260131", 9)}}
	for id := 1; id <= customers; id++ {
		region := Text(Regions[(id-1)%len(Regions)], 2)
		e.Records = append(e.Records, slices.Concat(Text("C", 1), fullword(id), region, Text(fmt.Sprint("Société ", id), 20)))
		e.addSale(id, region)
		e.addSale(id, region)
	}
	e.Records = append(e.Records, slices.Concat(Text(fmt.Sprintf("T%09d", e.Customers+e.Sales), 10), Packed(e.Cents, 8)))
	return e
}

func (e *Extract) addSale(customer int, region []byte) {
	e.Sales++
	cents := int64(e.Sales) * 125 % 1e9
	if e.Sales%7 == 0 {
		cents = -cents
	}
	items := e.Sales % 6
	record := slices.Concat(Text("S", 1), fullword(e.Sales), fullword(customer), region, Packed(cents, 5), Text(fmt.Sprint(items), 1))
	for item := 1; item <= items; item++ {
		record = slices.Concat(record, Text(fmt.Sprint("SKU", item), 6), Packed(int64(item), 2))
	}
	e.Records = append(e.Records, record)
	e.Items += items
	e.Cents += cents
}

// Amount returns the sum of AMOUNT as a database prints it.
func (e Extract) Amount() string { return fmt.Sprintf("%d.%02d", e.Cents/100, e.Cents%100) }

// Variable returns the file, with z/OS's descriptor word before each record.
func (e Extract) Variable() []byte { return File{}.Frame(e.Records...) }

// Blocked returns the file in blocks of ten records.
func (e Extract) Blocked() (file []byte) {
	for records := range slices.Chunk(e.Records, 10) {
		file = append(file, File{BlockSize: math.MaxInt}.Frame(records...)...)
	}
	return file
}

// Text returns a field of PIC X in IBM037.
func Text(text string, width int) (field []byte) {
	for _, character := range fmt.Sprintf("%-*s", width, text) {
		b, _ := charmap.CodePage037.EncodeRune(character)
		field = append(field, b)
	}
	return field
}

// Packed returns a field of COMP-3 with a sign.
func Packed(value int64, width int) []byte {
	sign := "C"
	if value < 0 {
		sign = "D"
	}
	field, _ := hex.DecodeString(fmt.Sprintf("%0*d%s", 2*width-1, max(value, -value), sign))
	return field
}

func fullword(value int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(value)) }
