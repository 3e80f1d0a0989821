package ranges

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]string{"2,5-7": "2,5-7", " 7 , 5 - 6,2,,2": "2,5-7", "9-,3,10-12": "3,9-", "": ""} {
		if set, err := Parse(text); err != nil || set.String() != want {
			t.Errorf("%q gave %q, %v", text, set, err)
		}
	}
	for _, text := range []string{"0", "-3", "7-5", "two", "1-2-3", "99999999999999999999"} {
		if set, err := Parse(text); err == nil {
			t.Errorf("%q gave %q", text, set)
		}
	}
}

func TestHas(t *testing.T) {
	set := Set{{2, 2}, {5, 7}, {9, Open}}
	for number, want := range ".-x--xxx-xx" {
		if set.Has(int64(number)) != (want == 'x') {
			t.Errorf("wrong about %d", number)
		}
	}
}
