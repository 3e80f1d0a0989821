package avro_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

// avroFile holds one value, which is already encoded.
func avroFile(t *testing.T, schema, encoded string) string {
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(schema, avro.WithLaxNames(nil)))
	if err == nil {
		_, err = writer.Write([]byte(encoded))
		err = errors.Join(err, writer.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestEveryAvroTypeFindsAColumn(t *testing.T) {
	examples := map[string]formattest.Example{
		"no record": {"", avroFile(t, `"long"`, "\x0e"), `{"value":7}`},
		"odd names": {"", avroFile(t, `{"type":"record","name":"a-b","fields":[{"name":"c, d","type":["null","int"]},{"name":"-","type":"int"}]}`, "\x02\x02\x04"), `{"c, d":1,"-":2}`},
		"where":     {"where: {field: 1, is: D}", avroFile(t, `"long"`, "\x0e"), `refused: … are for fixed-width and CSV files`},
	}
	for _, c := range []struct{ schema, encoded, want string }{
		{`"float"`, "\xcd\xcc\x8c\x3f", `{"x":1.1}`},
		{`["null"]`, "\x00", `{"x":null}`},
		{`["null","int","string"]`, "\x04\x021", `{"x":"\"1\""}`},
		{`["int","null","string"]`, "\x02", `{"x":null}`},
		{`["null","R"]`, "\x02\x02\x00", `{"x":"{\"x\":{\"x\":null}}"}`},
		{`{"type":"array","items":{"type":"int","logicalType":"date"}}`, "\x04\x00\x01\x00", `{"x":"[\"1970-01-01\",\"1969-12-31\"]"}`},
		{`{"type":"map","values":{"type":"long","logicalType":"timestamp-nanos"}}`, "\x02\x02k\x02\x00", `{"x":"{\"k\":\"1970-01-01T00:00:00.000000001Z\"}"}`},
		{`{"type":"array","items":"string"}`, "\x02\x02\xff\x00", `bad 1: the value "\xff" is not UTF-8`},
		{`{"type":"bytes","logicalType":"decimal","precision":50,"scale":2}`, "\x02\xfb", `{"x":"-0.05"}`},
		{`{"type":"bytes","logicalType":"big-decimal"}`, "\x06\x02\x7b\x02", `{"x":"12.3"}`},
		{`{"type":"int","logicalType":"time-millis"}`, "\x02", `{"x":"00:00:00.001"}`},
		{`{"type":"int","logicalType":"time-millis"}`, "\x01", `bad 1: the value -1 is no time of day`},
		{`{"type":"int","logicalType":"timestamp-millis"}`, "\x02", `{"x":1}`},
		{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, "\x01\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00", `{"x":"P1M2D"}`},
	} {
		file := avroFile(t, `{"type":"record","name":"R","fields":[{"name":"x","type":`+c.schema+`}]}`, c.encoded)
		examples[c.schema+c.encoded] = formattest.Example{"", file, c.want}
	}
	formattest.Check(t, "a", examples)
}
