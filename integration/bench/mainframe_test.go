package bench_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// saleCopybook describes 100 bytes, as many as a line of recordSchema has.
const saleCopybook = `01 SALE.
   05 SALE-ID   PIC S9(9) COMP.
   05 CUSTOMER  PIC X(24).
   05 CITY      PIC X(20).
   05 AMOUNT    PIC S9(9)V99 COMP-3.
   05 SOLD      PIC 9(8).
   05 QUANTITY  PIC S9(4) COMP.
   05 PRICE     PIC S9(7)V99 COMP-3.
   05 PRODUCT   PIC X(31).
`

// saleToCSV writes the bytes that ingest does. It converts text through a table, which is
// several times as fast as INSPECT CONVERTING. The halves of that table are yet to be filled in.
const saleToCSV = `IDENTIFICATION DIVISION. PROGRAM-ID. TOCSV.
ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT SALES ASSIGN TO SOURCE-PATH ORGANIZATION SEQUENTIAL.
SELECT CSV ASSIGN TO 'out/rows.csv' ORGANIZATION LINE SEQUENTIAL.
DATA DIVISION. FILE SECTION.
FD SALES.
COPY 'sale.cpy'.
01 SALE-BYTES. 05 SALE-BYTE BINARY-CHAR UNSIGNED OCCURS 100.
FD CSV RECORD VARYING FROM 1 TO 200 DEPENDING ON LINE-SIZE.
01 CSV-LINE PIC X(200).
WORKING-STORAGE SECTION.
01 SOURCE-PATH PIC X(1000).
01 LINE-SIZE BINARY-LONG.
01 AT-BYTE USAGE INDEX.
01 ASCII-TEXT PIC X(256) VALUE X'%X'
    & X'%X'.
01 ASCII-TABLE REDEFINES ASCII-TEXT. 05 ASCII-BYTE BINARY-CHAR UNSIGNED OCCURS 256.
01 OUT-ID PIC -(9)9.
01 OUT-AMOUNT PIC -(9)9.99.
01 OUT-QUANTITY PIC -(4)9.
01 OUT-PRICE PIC -(7)9.99.
PROCEDURE DIVISION.
    ACCEPT SOURCE-PATH FROM ARGUMENT-VALUE
    OPEN INPUT SALES OUTPUT CSV
    MOVE 56 TO LINE-SIZE
    WRITE CSV-LINE FROM 'SALE_ID,CUSTOMER,CITY,AMOUNT,SOLD,QUANTITY,PRICE,PRODUCT'
    PERFORM FOREVER
        READ SALES AT END EXIT PERFORM END-READ
        PERFORM TO-ASCII VARYING AT-BYTE FROM 5 BY 1 UNTIL AT-BYTE > 48
        PERFORM TO-ASCII VARYING AT-BYTE FROM 55 BY 1 UNTIL AT-BYTE > 62
        PERFORM TO-ASCII VARYING AT-BYTE FROM 70 BY 1 UNTIL AT-BYTE > 100
        MOVE SALE-ID TO OUT-ID
        MOVE AMOUNT TO OUT-AMOUNT
        MOVE QUANTITY TO OUT-QUANTITY
        MOVE PRICE TO OUT-PRICE
        MOVE 1 TO LINE-SIZE
        STRING FUNCTION TRIM(OUT-ID) ',' FUNCTION TRIM(CUSTOMER) ',' FUNCTION TRIM(CITY) ','
            FUNCTION TRIM(OUT-AMOUNT) ',' SOLD ',' FUNCTION TRIM(OUT-QUANTITY) ','
            FUNCTION TRIM(OUT-PRICE) ',' FUNCTION TRIM(PRODUCT)
            DELIMITED BY SIZE INTO CSV-LINE WITH POINTER LINE-SIZE
        SUBTRACT 1 FROM LINE-SIZE
        WRITE CSV-LINE
    END-PERFORM
    CLOSE SALES CSV
    STOP RUN.
TO-ASCII.
    MOVE ASCII-BYTE(SALE-BYTE(AT-BYTE) + 1) TO SALE-BYTE(AT-BYTE).
`

// sales is an endless extract in saleCopybook's layout, with values like those of records.
type sales struct {
	random *rand.Rand
	id     uint32
	record []byte
}

func newSales() io.Reader { return &sales{random: rand.New(rand.NewPCG(1, 2))} }

func (s *sales) Read(buffer []byte) (filled int, _ error) {
	for filled < len(buffer) {
		if len(s.record) == 0 {
			s.record = s.next()
		}
		count := copy(buffer[filled:], s.record)
		s.record = s.record[count:]
		filled += count
	}
	return filled, nil
}

func (s *sales) next() []byte {
	cities := []string{"Lisbon", "Oslo", "Buenos Aires", "Nairobi", "Wellington", "Kuala Lumpur", "Quebec", "Porto Alegre"}
	n := s.random.IntN
	s.id++
	return slices.Concat(
		binary.BigEndian.AppendUint32(nil, s.id),
		testmainframe.Text(fmt.Sprint("Customer ", n(50_000)), 24),
		testmainframe.Text(cities[n(len(cities))], 20),
		testmainframe.Packed(int64(n(10_000_000)-1_000_000), 6),
		testmainframe.Text(fmt.Sprintf("2025%02d%02d", 1+n(12), 1+n(28)), 8),
		binary.BigEndian.AppendUint16(nil, uint16(n(1000))),
		testmainframe.Packed(int64(n(100_000)), 5),
		testmainframe.Text(fmt.Sprintf("P-%05d", n(20_000)), 31),
	)
}

func (a *arena) ingestSales(name, source string, flags ...string) contestant {
	args := []string{"ingest", source, "--copybook", filepath.Join(a.dir, "sale.cpy"), "--into", "out"}
	return contestant{name: name, run: func(dir string) { a.piecewise(dir, slices.Concat(args, flags)...) }}
}

// compileSaleToCSV returns the path of the program.
func (a *arena) compileSaleToCSV() string {
	testtool.Tool(a.B, "gnucobol")
	var ascii [256]byte
	for character := ' '; character <= '~'; character++ {
		ascii[testmainframe.Text(string(character), 1)[0]] = byte(character)
	}
	testtool.WriteFile(a, filepath.Join(a.dir, "tocsv.cob"), fmt.Sprintf(saleToCSV, ascii[:128], ascii[128:]))
	a.shell(a.dir, "cobc -x -free -O2 tocsv.cob")
	return filepath.Join(a.dir, "tocsv")
}

func BenchmarkMainframe(b *testing.B) {
	a := newArena(b)
	testtool.WriteFile(a, filepath.Join(a.dir, "sale.cpy"), saleCopybook)
	program := a.compileSaleToCSV()
	source := a.input("SALES.DAT", newSales(), tableSize)

	var agreed string
	agree := func(dir string) {
		found := a.shell(dir, "cat out/*.csv | cksum")
		if agreed != "" && found != agreed {
			b.Fatalf("the outputs differ:\n%s%s", agreed, found)
		}
		agreed = found
	}
	ours := a.ingestSales("piecewise", source, "--filename-column", "")
	ours.check = agree
	t := a.race(rounds(), ours, contestant{name: "gnucobol", check: agree, run: func(dir string) {
		a.shell(dir, `mkdir out; "$1" "$2"; sync out/*`, program, source)
	}})
	job := "270 MB of EBCDIC by copybook to CSV"
	a.publish([]ratio{{job, "GnuCOBOL", t["piecewise"], t["gnucobol"], 0.3}}, fact{"Memory, " + job, a.takePeaks(), "256 MiB"})

	text := a.input("extract.txt", newRecords(), tableSize)
	t = a.race(rounds(), a.ingestSales("copybook", source, "--format", "parquet"), a.ingest("fixed-width", text, "parquet"))
	a.publish([]ratio{{"270 MB of EBCDIC by copybook to Parquet", "Piecewise, from fixed-width text", t["copybook"], t["fixed-width"], 1.3}})
	clear(a.peak)

	large := a.input("LARGE.DAT", newSales(), 10*tableSize)
	for _, format := range []struct{ name, flag string }{{"CSV", "csv"}, {"Parquet", "parquet"}} {
		a.tenfold("2.7 GB of EBCDIC to "+format.name,
			a.ingestSales("270 MB", source, "--format", format.flag), a.ingestSales("2.7 GB", large, "--format", format.flag), "256 MiB")
	}
}
