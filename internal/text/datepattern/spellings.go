package datepattern

import "strings"

// spelling is one way to write a field in a pattern.
type spelling struct {
	text   string
	part   part
	layout string // of Go's time package
}

// continuesIn reports whether the spelling is only the start of a longer run of its
// letter, such as yy in yyy.
func (s spelling) continuesIn(pattern string) bool {
	letter := s.text[:1]
	isRun := isLetter(letter[0]) && strings.Trim(s.text, letter) == ""
	return isRun && strings.HasPrefix(pattern[len(s.text):], letter)
}

// In each list, a spelling comes before those that it starts with.
var (
	letterSpellings = []spelling{
		{"yyyy", year, "2006"}, {"YYYY", year, "2006"}, {"CCYY", year, "2006"}, {"yy", shortYear, "06"}, {"YY", shortYear, "06"},
		{"MMMM", monthName, "January"}, {"MMM", monthName, "Jan"}, {"mmm", monthName, "Jan"}, {"MON", monthName, "Jan"},
		{"MI", minute, "04"}, {"MM", month, "01"}, {"M", month, "1"}, {"mm", minute, "04"}, {"m", minute, "4"},
		{"DDD", dayOfYear, "002"}, {"dd", day, "02"}, {"DD", day, "02"}, {"d", day, "2"}, {"D", day, "2"},
		{"EEEE", weekday, "Monday"}, {"EEE", weekday, "Mon"}, {"E", weekday, "Mon"},
		{"HH24", hour, "15"}, {"HH", hour, "15"}, {"H", hour, shortHour}, {"hh", hour, "03"}, {"h", hour, "3"}, {"a", meridiem, "PM"},
		{"SSSSSSSSS", fraction, ".000000000"}, {"SSSSSS", fraction, ".000000"}, {"SSS", fraction, ".000"},
		{"ss", second, "05"}, {"SS", second, "05"}, {"s", second, "5"}, {"S", fraction, ".0"},
		{"XXX", offset, "Z07:00"}, {"XX", offset, "Z0700"}, {"X", offset, "Z07"}, {"Z", offset, "-0700"}, {"z", zoneName, "MST"},
	}
	strftimeSpellings = []spelling{
		{"%Y", year, "2006"}, {"%y", shortYear, "06"}, {"%m", month, "01"}, {"%b", monthName, "Jan"}, {"%B", monthName, "January"},
		{"%d", day, "02"}, {"%j", dayOfYear, "002"}, {"%a", weekday, "Mon"}, {"%A", weekday, "Monday"},
		{"%H", hour, "15"}, {"%I", hour, "03"}, {"%p", meridiem, "PM"}, {"%M", minute, "04"}, {"%S", second, "05"},
		{"%f", fraction, ".000000"}, {"%z", offset, "-0700"}, {"%Z", zoneName, "MST"},
	}
	goSpellings = []spelling{
		{"2006", year, "2006"}, {"January", monthName, "January"}, {"Jan", monthName, "Jan"}, {"Monday", weekday, "Monday"}, {"Mon", weekday, "Mon"},
		{"Z07:00", offset, "Z07:00"}, {"-07:00", offset, "-07:00"}, {"-0700", offset, "-0700"}, {"MST", zoneName, "MST"},
		{"000000", fraction, ".000000"}, {"000", fraction, ".000"}, {"002", dayOfYear, "002"},
		{"01", month, "01"}, {"02", day, "02"}, {"03", hour, "03"}, {"04", minute, "04"}, {"05", second, "05"},
		{"06", shortYear, "06"}, {"15", hour, "15"}, {"PM", meridiem, "PM"},
		{"1", month, "1"}, {"2", day, "2"}, {"3", hour, "3"},
	}
)

// shortHour stands for 0 to 23 without a leading zero, for which Go has no layout.
const shortHour = "H"
