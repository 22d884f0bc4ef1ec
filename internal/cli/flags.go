package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/service"
)

// defaultActor is who the journal says acted.
const defaultActor = "cli"

// many is a count of arguments with no bound.
const many = math.MaxInt

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		if len(args) < least {
			return fmt.Errorf("an argument is missing: %s", usage)
		} else if len(args) > most {
			return fmt.Errorf("the argument %.40q is one too many: %s", args[most], usage)
		}
		return nil
	}
}

func actorFlag(cmd *cobra.Command, actor *string) {
	cmd.Flags().StringVar(actor, "actor", defaultActor, "the `name` that the journal records")
}

func settlementFlags(cmd *cobra.Command, by *service.Settlement) {
	actorFlag(cmd, &by.Actor)
	cmd.Flags().StringVar(&by.Note, "note", "", "why, for the journal")
}

// duration is a flag that takes 90s, 30d, or bare seconds.
type duration time.Duration

func (*duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	const longest = 100 * 365 * 24 * time.Hour
	number, unit := text, time.Second
	if days, ok := strings.CutSuffix(text, "d"); ok {
		number, unit = days, 24*time.Hour
	}
	value, err := time.ParseDuration(text)
	if n, notNumber := strconv.ParseFloat(number, 64); notNumber == nil && n >= 0 && n <= float64(longest/unit) {
		value, err = time.Duration(n*float64(unit)), nil
	}
	if err != nil || value < 0 {
		return errors.New("give seconds, or a number with a unit, as in 90s, 5m or 30d")
	}
	*d = duration(value)
	return nil
}

// count is a flag that takes a whole number above zero.
type count int

func (*count) Type() string     { return "N" }
func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("give a whole number above zero")
	}
	*c = count(n)
	return nil
}

// pageSize is the most that the API lists at once.
const pageSize = 500

// newest returns up to n things, oldest first. Fetch returns those before a key, or
// the newest for zero.
func newest[T any](n count, key func(T) int64, fetch func(before int64, limit int) ([]T, error)) ([]T, error) {
	all := []T{}
	for before := int64(0); len(all) < int(n); before = key(all[0]) {
		limit := min(int(n)-len(all), pageSize)
		page, err := fetch(before, limit)
		if err != nil {
			return nil, err
		}
		all = slices.Insert(all, 0, page...)
		if len(page) < limit {
			break
		}
	}
	return all, nil
}
