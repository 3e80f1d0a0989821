package formula

import "testing"

func TestOnlyWhatASpreadsheetRunsIsAFormula(t *testing.T) {
	for text, want := range map[string]bool{"=1+1": true, "  @sum": true, "-2+3": true, "\tx": true, "-1.5e3": false, "+": false, "a=b": false, "": false} {
		if Is([]byte(text)) != want {
			t.Errorf("Is(%q) is not %v", text, want)
		}
	}
}
