package provenance_test

import (
	"encoding/json"
	"io/fs"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

func TestFactsJoinWhatFileInfoHolds(t *testing.T) {
	p := &message.Piece{FileInfo: `{"bucket":"b"}`}
	provenance.Facts{Kept: true}.AddTo(p)
	provenance.Facts{Follows: "id", FollowsTime: 7}.AddTo(p)
	var all map[string]string
	if err := json.Unmarshal([]byte(p.FileInfo), &all); err != nil || all["bucket"] != "b" || all["piecewise.kept"] != "true" {
		t.Errorf("FileInfo is %s (%v)", p.FileInfo, err)
	}
	if found := provenance.Of(p); found != (provenance.Facts{Kept: true, Follows: "id", FollowsTime: 7}) {
		t.Errorf("the facts are %+v", found)
	}
}

func TestLimit(t *testing.T) {
	for _, c := range []struct {
		permissions, folders string
		want                 fs.FileMode
	}{
		{"", "0700", 0o777}, {"0640", "", 0o640}, {"4755", "0755", 0o755}, {"0644", "0755/0750", 0o640}, {"0644", "0700/0777", 0o600}, {"0000", "", 0o400},
	} {
		p := &message.Piece{Permissions: c.permissions}
		provenance.Facts{Folders: c.folders}.AddTo(p)
		if found := provenance.Limit(p); found != c.want {
			t.Errorf("%+v gives %04o", c, found)
		}
	}
}
