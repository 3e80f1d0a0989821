package frompath

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

func TestFoldersGiveColumns(t *testing.T) {
	s := schema.New()
	s.Columns = []schema.Column{{Name: "year", Type: "integer"}}
	for path, want := range map[string]string{
		"/in/a=b.csv":                          "",
		"/in/state=NY/year=07/a.csv":           `state="NY" year=7 `,
		`C:\k=outer\x=1\k=inner\a.csv`:         `x="1" k="inner" `,
		"/k=a%2Fb/p=100%/a.csv":                `k="a/b" p="100%" `,
		"/k=__HIVE_DEFAULT_PARTITION__/a.csv":  "k=null ",
		"/mnt/smb-share:server=files/=x/a.csv": "",
		"/year=last/a.csv":                     `column "year", from its folder's name: "last" is not an integer`,
	} {
		got := ""
		for _, column := range FolderColumns(s, path) {
			if value, err := column.Value(s); err != nil {
				got += err.Error()
			} else {
				got += fmt.Sprintf("%s=%s ", column.Name, value.AppendJSON(nil, 0))
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestOnlyTheBaseNameIsMatched(t *testing.T) {
	column := schema.Column{Name: "shop", Type: "integer", FromFilename: regexp.MustCompile(`_(\d+)_`)}
	if value, err := inName(schema.New(), column, "/in_1_/sales_07_may"); err != nil || value.Words[0] != 7 || !value.Constant {
		t.Errorf("got %v, %v", value, err)
	}
	if _, err := inName(schema.New(), column, `C:\in_1_\sales`); !fault.Is(err) {
		t.Errorf("got %v", err)
	}
}
