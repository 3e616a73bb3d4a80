// Package calendar reads the expression of a schedule, and finds its ticks.
package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Calendar is the ticks of one expression in one time zone.
type Calendar struct {
	// Expression and Zone are in a standard form.
	Expression, Zone string

	every    time.Duration
	spec     *cron.SpecSchedule // of times on a clock face, which are written as UTC
	location *time.Location
}

const (
	shortest, longest = 100 * time.Millisecond, 100 * 365 * 24 * time.Hour
	// searchYears covers the rarest of dates, such as a fifth Monday in February.
	searchYears = 50
)

var (
	parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
		cron.Descriptor | cron.Extended | cron.DowOrDom).WithMaxSearchYears(searchYears)

	zonePrefix  = regexp.MustCompile(`^(?i:(?:CRON_)?TZ)=["']?([^ "']+)["']? `)
	looseSign   = regexp.MustCompile(` ?([,/-]) ?`)
	emptyItem   = regexp.MustCompile(`^,|,,|,$`)
	lastWeekday = regexp.MustCompile(`\b([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)L\b`)
	longName    = regexp.MustCompile(`\b((SUN|MON|TUES|WEDNES|THURS|FRI|SATUR)DAY|TUES|THURS?|` +
		`JANUARY|FEBRUARY|MARCH|APRIL|JUNE|JULY|AUGUST|SEPT|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER)\b`)
)

// Parse reads an expression, which may name a zone of its own. Without any zone it is in UTC.
func Parse(expression, zone string) (*Calendar, error) {
	if len(expression) > cron.MaxSpecLength {
		return nil, fmt.Errorf("the expression has %d bytes, over the limit of %d", len(expression), cron.MaxSpecLength)
	}
	c := &Calendar{Expression: strings.Join(strings.Fields(expression), " "), Zone: strings.TrimSpace(zone)}
	if err := c.parseZone(); err != nil {
		return nil, err
	}
	var err error
	if interval, ok := strings.CutPrefix(strings.ToLower(c.Expression), "@every"); ok {
		err = c.parseInterval(strings.ReplaceAll(interval, " ", ""))
	} else {
		err = c.parseCron()
	}
	if err != nil {
		return nil, fmt.Errorf("the expression %.64q: %w", expression, err)
	}
	return c, nil
}

func (c *Calendar) parseZone() (err error) {
	if match := zonePrefix.FindStringSubmatch(c.Expression); match != nil {
		if c.Zone != "" && c.Zone != match[1] {
			return fmt.Errorf("it has two time zones, %.64q and %.64q", match[1], c.Zone)
		}
		c.Expression, c.Zone = c.Expression[len(match[0]):], match[1]
	}
	if c.Zone = cmp.Or(c.Zone, "UTC"); c.Zone == "Local" {
		return errors.New(`the time zone "Local" may differ between processes; name one, such as Europe/Berlin`)
	}
	if c.location, err = time.LoadLocation(c.Zone); err != nil {
		return fmt.Errorf("%.100w; use a name such as Europe/Berlin, and import time/tzdata where the system has no zones", err)
	}
	return nil
}

func (c *Calendar) parseInterval(text string) (err error) {
	if c.every, err = time.ParseDuration(text); err != nil {
		return errors.New("@every needs a duration in h, m, s or ms, such as 90s or 24h")
	}
	if c.every < shortest || c.every > longest {
		return fmt.Errorf("the interval must be from %v to 100 years", shortest)
	}
	c.every = c.every.Truncate(time.Microsecond)
	c.Expression = "@every " + c.every.String()
	return nil
}

func (c *Calendar) parseCron() error {
	if strings.HasPrefix(c.Expression, "@") {
		c.Expression = strings.ToLower(c.Expression)
	} else {
		c.Expression = longName.ReplaceAllStringFunc(strings.ToUpper(looseSign.ReplaceAllString(c.Expression, "$1")), func(name string) string { return name[:3] })
	}
	if emptyItem.MatchString(c.Expression) {
		return errors.New("a list has an empty item")
	}
	if err := c.vetFields(); err != nil {
		return err
	}
	schedule, err := parser.Parse(c.Expression)
	if err != nil {
		return err
	}
	var ok bool
	if c.spec, ok = schedule.(*cron.SpecSchedule); !ok || strings.Contains(c.Expression, "=") {
		return errors.New("it names no times")
	}
	if c.spec.Location = time.UTC; c.Next(time.Now()).IsZero() {
		return errors.New("it can never fire, as there is no such date")
	}
	return nil
}

// vetFields refuses what the parser would take for "every", though it was meant otherwise,
// and rewrites what other crons take and the parser does not: steps of a whole minute, hour or day, and 5L for 5#L.
func (c *Calendar) vetFields() error {
	if strings.Contains(c.Expression, "*-") || strings.Contains(c.Expression, "?-") {
		return errors.New("a range must begin with a number or a name")
	}
	fields := strings.Fields(c.Expression)
	if len(fields) != 5 && len(fields) != 6 {
		return nil // the parser has the words for that
	}
	const weekday, day, hour = 1, 3, 4 // from the end
	for i, field := range fields {
		switch place := len(fields) - i; {
		case place != weekday && place != day && strings.Contains(field, "?"):
			return errors.New("? is only for the day of the month or of the week; six fields begin with the second, and none is for a year")
		case place == hour && field == "*/24", place > hour && field == "*/60":
			fields[i] = "0"
		case place == weekday:
			fields[i] = lastWeekday.ReplaceAllString(field, "$1#L")
		}
	}
	c.Expression = strings.Join(fields, " ")
	return nil
}

// Next returns the first tick after t. An interval ticks at its multiples since 1970.
//
// When clocks change, an expression for every hour goes by the time that passes. Any other fires once
// for a time that comes twice, the first time, and at the change for one that is left out.
func (c *Calendar) Next(t time.Time) time.Time {
	if every := c.every.Microseconds(); every > 0 {
		return time.UnixMicro((t.UnixMicro()/every + 1) * every)
	}
	const allHours = 1<<24 - 1
	byTheFace := c.spec.Hour&allHours != allHours

	// Each pass takes a stretch in which the zone's offset is the same.
	for within := t; within.Year() <= t.Year()+searchYears; {
		start, end := within.In(c.location).ZoneBounds()
		offset := c.offset(within)
		after := latest(t, start.Add(-time.Nanosecond)).Add(offset)
		if before := start.Add(-time.Nanosecond); byTheFace && !start.IsZero() {
			if t.Before(start) { // take up the clock face where the last stretch left it
				after = before.Add(c.offset(before))
			} else {
				after = latest(after, before.Add(c.offset(before)))
			}
		}
		face := c.spec.Next(after.UTC())
		if face.IsZero() {
			break
		}
		if !end.IsZero() && !end.After(within) { // as ZoneBounds has it on the last day of a leap year
			end = within.Add(24 * time.Hour)
		}
		if tick := latest(face.Add(-offset), start); end.IsZero() || tick.Before(end) {
			return tick
		}
		within = end
	}
	return time.Time{}
}

func (c *Calendar) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.location).Zone()
	return time.Duration(seconds) * time.Second
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
