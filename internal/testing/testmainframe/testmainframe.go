// Package testmainframe makes the extract that docs/mainframe.md describes: EBCDIC records of
// variable length, with a header, a trailer and two record types. It uses none of the product's code.
package testmainframe

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"golang.org/x/text/encoding/charmap"
)

// Copybook describes the extract's records.
const Copybook = `       01  FILE-HEADER.
           05  REC-TYPE          PIC X.
           05  RUN-DATE          PIC 9(8).
       01  CUSTOMER.
           05  REC-TYPE          PIC X.
           05  CUSTOMER-ID       PIC S9(9) COMP.
           05  REGION            PIC XX.
           05  FULL-NAME         PIC X(20).
       01  SALE.
           05  REC-TYPE          PIC X.
               88  IS-SALE       VALUE 'S'.
           05  SALE-ID           PIC S9(9) COMP.
           05  CUSTOMER-ID       PIC S9(9) COMP.
           05  REGION            PIC XX.
           05  AMOUNT            PIC S9(7)V99 COMP-3.
           05  ITEM-COUNT        PIC 9.
           05  ITEMS OCCURS 0 TO 5 DEPENDING ON ITEM-COUNT.
               10  SKU           PIC X(6).
               10  QUANTITY      PIC S9(3) COMP-3.
       01  FILE-TRAILER.
           05  REC-TYPE          PIC X.
           05  RECORD-COUNT      PIC 9(9).
           05  TOTAL-AMOUNT      PIC S9(13)V99 COMP-3.
`

// Schema goes with the Copybook. It leaves the record format to a flag, or to the sender.
const Schema = `header-rows: 1
trailer-rows: 1
trailer-count: {column: RECORD-COUNT}
trailer-sum: {column: TOTAL-AMOUNT, of: AMOUNT}
record-types:
  - {name: customers, use: CUSTOMER, where: {column: REC-TYPE, is: C}}
  - {name: sales, use: SALE, where: IS-SALE}
`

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
func (e Extract) Variable() (file []byte) {
	for _, record := range e.Records {
		file = append(file, WithDescriptor(record)...)
	}
	return file
}

// Blocked returns the file in blocks of ten records.
func (e Extract) Blocked() (file []byte) {
	for records := range slices.Chunk(e.Records, 10) {
		file = append(file, WithDescriptor(Extract{Records: records}.Variable())...)
	}
	return file
}

// WithDescriptor puts z/OS's descriptor word before a record or a block.
func WithDescriptor(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content)+4)<<16), content...)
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
