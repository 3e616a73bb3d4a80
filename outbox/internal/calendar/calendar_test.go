package calendar_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/outbox/internal/calendar"
)

func TestTicks(t *testing.T) {
	const layout, berlin = "2006-01-02T15:04Z07:00", "Europe/Berlin"
	// The first time is where to begin, and the others are the next ticks.
	for _, c := range []struct{ expression, zone, times string }{
		{"30 2 * * *", berlin, "2027-03-27T12:00Z 2027-03-28T03:00+02:00 2027-03-29T02:30+02:00"},
		{"30 2 * * *", berlin, "2027-10-30T12:00Z 2027-10-31T02:30+02:00 2027-11-01T02:30+01:00"},
		{"30 2 * * *", berlin, "2027-10-31T02:10+01:00 2027-11-01T02:30+01:00"},
		{"0,30 2,3 * * *", berlin, "2027-03-27T12:00Z 2027-03-28T03:00+02:00 2027-03-28T03:30+02:00"},
		{"*/30 * * * *", berlin, "2027-10-31T02:00+02:00 2027-10-31T02:30+02:00 2027-10-31T02:00+01:00 2027-10-31T02:30+01:00 2027-10-31T03:00+01:00"},
		{"30 * * * *", berlin, "2027-03-28T01:30+01:00 2027-03-28T03:30+02:00"},
		{"30 2 * * *", "America/New_York", "2027-03-13T12:00Z 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"@daily", "America/Santiago", "2024-09-07T12:00Z 2024-09-08T01:00-03:00 2024-09-09T00:00-03:00"},
		{"45 1 * * *", "Australia/Lord_Howe", "2027-04-03T00:00Z 2027-04-04T01:45+11:00 2027-04-05T01:45+10:30"},
		{"0 12 * * *", berlin, "2040-12-30T12:00Z 2040-12-31T12:00+01:00 2041-01-01T12:00+01:00"},
		{"0 0 29 2 *", berlin, "2096-03-01T00:00Z 2104-02-29T00:00+01:00"},
		{"  0  9 * *\tMonday-tue, SAT ", "", "2027-01-01T00:00Z 2027-01-02T09:00Z 2027-01-04T09:00Z 2027-01-05T09:00Z 2027-01-09T09:00Z"},
		{"0 0 13 * fri", "", "2027-01-07T00:00Z 2027-01-08T00:00Z 2027-01-13T00:00Z"},
		{"0 0 * September 7", "", "2027-01-01T00:00Z 2027-09-05T00:00Z"},
		{"0 0 l * ?", "", "2027-02-01T00:00Z 2027-02-28T00:00Z"},
		{"0 0 15w january, july *", "", "2028-01-01T00:00Z 2028-01-14T00:00Z 2028-07-14T00:00Z"},
		{"0 0 * * fri#3,Friday#l", "", "2027-01-02T00:00Z 2027-01-15T00:00Z 2027-01-29T00:00Z"},
		{"0 0 * * 5L,monl", "", "2027-01-02T00:00Z 2027-01-25T00:00Z 2027-01-29T00:00Z 2027-02-22T00:00Z"},
		{"0 0 * * 7L", "", "2027-01-02T00:00Z 2027-01-31T00:00Z 2027-02-28T00:00Z"},
		{"*/60 */24 * * *", "", "2027-01-02T00:00Z 2027-01-03T00:00Z 2027-01-04T00:00Z"},
		{"0 9 - 17 / 8 * * mon - fri", "", "2027-01-02T00:00Z 2027-01-04T09:00Z 2027-01-04T17:00Z"},
		{"0 0 12 ? * mon", "", "2027-01-02T00:00Z 2027-01-04T12:00Z"},
		{"@midnight", "", "2027-01-02T00:00Z 2027-01-03T00:00Z"},
		{"0 5 0 * * *", "", "2027-02-01T00:00Z 2027-02-01T00:05Z"},
		{"CRON_TZ=Asia/Kolkata @Daily", "", "2027-01-01T00:00Z 2027-01-02T00:00+05:30"},
		{"@EVERY 1h 30m", berlin, "1970-01-01T00:01Z 1970-01-01T01:30Z 1970-01-01T03:00Z"},
	} {
		ticks, err := calendar.Parse(c.expression, c.zone)
		require.NoError(t, err)
		var last time.Time
		for i, text := range strings.Fields(c.times) {
			want, err := time.Parse(layout, text)
			require.NoError(t, err)
			if i > 0 {
				assert.Equal(t, want.UTC(), ticks.Next(last).UTC(), "%s after %v", c.expression, last)
			}
			last = want
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"":                        "empty",
		"* * * *":                 "expected 5 to 6 fields",
		"61 * * * *":              "above maximum",
		"0 0 * * funday":          "FUNDAY",
		"*/0 * * * *":             "step",
		"0 0 31 apr *":            "can never fire",
		", * * * * *":             "a list has an empty item",
		"0 0 1 1 1,,2":            "a list has an empty item",
		"0 12 * * ? *":            "none is for a year",
		"? ? * * *":               "only for the day",
		"*-5 * * * *":             "a range must begin",
		"@reboot":                 "@reboot",
		"@every 1d":               "such as 90s or 24h",
		"@every -1s":              "from 100ms",
		"TZ=Mars/Olympus @daily":  "unknown time zone Mars/Olympus",
		"TZ=Local @daily":         "may differ between processes",
		strings.Repeat("*", 2000): "over the limit",
	} {
		_, err := calendar.Parse(expression, "")
		assert.ErrorContains(t, err, want, expression)
	}
	_, err := calendar.Parse("TZ=UTC @daily", "Europe/Berlin")
	assert.ErrorContains(t, err, "two time zones")
}
