package transforms

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
)

func TestAUnionOfTwoTypesIsConverted(t *testing.T) {
	dir := sent(t, map[string]string{
		"a.avro": avroFile(t, `{"name":"id","type":["long","string"]}`, map[string]any{"id": 7}, map[string]any{"id": "x"}),
	})
	receive(t, dir, 0, "--convert", "parquet")
	if got := tabletest.DuckDB(t, dir, "SELECT id.member0, id.member1 FROM 'out/a.parquet'"); got != "7|<null>\n<null>|x" {
		t.Errorf("DuckDB read %q", got)
	}
}
