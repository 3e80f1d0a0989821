package database

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// The texts whose order is beyond doubt. PostgreSQL reads these patterns too.
var (
	NumberText = regexp.MustCompile(`^ *[+-]?[0-9]{1,38}([.][0-9]{1,38})? *$`)
	TimeText   = regexp.MustCompile(`^ *([0-9]{4})[-/]([0-9]{2})[-/]([0-9]{2})` +
		`(?:[T ]([0-9]{2}:[0-9]{2})(?::([0-9]{2})([.][0-9]{1,38})?)? ?(?:Z|([+-][0-9]{2})(?::?([0-9]{2}))?)?)? *$`)
)

// OrderKind tells how a text is ordered: "number", "time", or "" if that is in doubt.
func OrderKind(text string) string {
	if NumberText.MatchString(text) {
		return "number"
	}
	if _, _, isTime := parseTime(text); isTime {
		return "time"
	}
	return ""
}

// parseTime takes a time without an offset for UTC.
func parseTime(text string) (seconds int64, fraction string, isTime bool) {
	part := TimeText.FindStringSubmatch(text)
	if part == nil {
		return 0, "", false
	}
	instant, err := time.Parse("2006010215:0405-0700",
		part[1]+part[2]+part[3]+cmp.Or(part[4], "00:00")+cmp.Or(part[5], "00")+cmp.Or(part[7], "+00")+cmp.Or(part[8], "00"))
	return instant.Unix(), part[6], err == nil
}

// rankBias gives all numbers one sign and as many digits.
var rankBias, _ = new(big.Rat).SetString("2e38")

// OrderRank returns a text that sorts as a number or a time does, or the lowest for a null.
func OrderRank(text string) string {
	if seconds, fraction, isTime := parseTime(text); isTime {
		return fmt.Sprint(seconds+2e12) + strings.TrimRight(fraction, ".0")
	}
	number, isNumber := new(big.Rat).SetString(strings.TrimSpace(text))
	if !isNumber {
		return ""
	}
	return number.Add(number, rankBias).FloatString(38)
}
