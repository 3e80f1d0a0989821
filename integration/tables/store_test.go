package tables_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	testserver.Isolate()
	os.Exit(m.Run())
}

func TestFlatTableInAStore(t *testing.T) {
	s := newSite(t)
	server := testserver.SFTP(t)
	into := server.URL("sales")
	onServer := filepath.Join(server.Files, "sales")
	args := []string{"in", "--into", into, "--format", "parquet", "--partition-by", "part", "--partition-layout", "flat", "--on-change", "replace"}
	query := fmt.Sprintf("SELECT parse_filename(path), string_agg(id, ' ' ORDER BY file_row_number) FROM read_parquet('%s/**', filename = 'path', file_row_number = true) GROUP BY path ORDER BY path", onServer)
	s.write("in/a.txt", "     1NY\n     2CA\n")
	s.write("in/b.txt", "     3NY\n")
	s.ingest(0, args...)
	s.wantRows(query, "sales=CA.parquet|2\nsales=NY.parquet|1 3")

	s.write("in/a.txt", "     4NY\n")
	s.ingest(0, args...).Says("1 loaded before")
	s.wantRows(query, "sales=NY.parquet|3 4")

	s.run(0, "table", "clear", "--into", into)
	s.wantRows(fmt.Sprintf("SELECT count(*) FROM glob('%s/**')", onServer), "0")
}
