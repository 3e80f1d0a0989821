package fileinfo_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/message"
)

func TestGetReturnsWhatWasPut(t *testing.T) {
	for _, want := range []expression.FileInfo{
		{Filename: "a", File: "/in/a", Size: 3, LastModifiedTime: time.Unix(1, 0), Permissions: "0640", Owner: "ann", Group: "staff"},
		{Filename: `a\b`, File: `/in/a\b`},
		{Filename: "a", File: "s3://b/a", Facts: map[string]string{"etag": "1"}, Metadata: map[string]string{"filename": "mine"}},
	} {
		piece := &message.Piece{FileSize: &want.Size}
		if err := fileinfo.Put(piece, want); err != nil {
			t.Fatal(err)
		}
		provenance.Facts{Kept: true}.AddTo(piece) // these share the property, and must not show
		if got := fileinfo.Get(piece); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestFilenameOfAForeignPiece(t *testing.T) {
	for want, piece := range map[string]message.Piece{
		"windows.csv": {SourceName: `C:\in\windows.csv`},
		"stream.csv":  {SourceName: "-", TargetName: "out/stream.csv"},
		"damaged.csv": {SourceName: "/in/damaged.csv", FileInfo: `{"filename":`},
	} {
		if got := fileinfo.Env(&piece).FileInfo.Filename; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
