package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A manifest must load alike on a machine without a zone database.

	"github.com/robfig/cron/v3"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/crontab"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
)

const (
	defaultWebhookHost = "127.0.0.1"
	defaultWebhookPort = 9783
	defaultWebhookPath = "/webhook"
)

var (
	webhookPathPattern = lazy.Regexp(`^/[a-zA-Z0-9._~/@:+=-]{0,255}$`)
	hostnamePattern    = lazy.Regexp(`^[a-zA-Z0-9]([a-zA-Z0-9.-]{0,251}[a-zA-Z0-9])?$`)
	eventTypePattern   = lazy.Regexp(`^[a-z][a-z0-9_]{0,63}$`)
	topicPattern       = lazy.Regexp(`^[a-zA-Z0-9][a-zA-Z0-9_.:/-]{0,127}$`)
)

func readTriggers(n node) []Trigger {
	var triggers []Trigger
	lines := map[string]int{}
	for _, item := range n.List() {
		t := readTrigger(item)
		if first, ok := lines[t.ID]; ok && t.Type != "" {
			item.Fail("repeats the trigger %q on line %d", t.ID, first).Hint("Remove one, or make them differ.")
		}
		lines[t.ID] = item.Line()
		triggers = append(triggers, t)
	}
	return triggers
}

func readTrigger(n node) Trigger {
	common := []string{"type", "id"}
	webhookKeys := []string{"webhook_path", "webhook_host", "webhook_port", "hmac_secret", "signature_scheme", "events", "match", "thread", "event_id", "any_user"}
	cronKeys := []string{"cron_expression", "cron_timezone"}

	f := n.Fields(slices.Concat(common, webhookKeys, cronKeys, []string{"topic"})...)
	refuseTheirValue(f.Get("type"), theirTriggerTypes)
	t := Trigger{Type: f.Need("type", "webhook").OneOf("", "webhook", "cron", "message")}
	var own []string
	switch t.Type {
	case "webhook":
		own = webhookKeys
		t.readWebhook(f)
		t.ID = "webhook:" + t.WebhookPath
	case "cron":
		own = cronKeys
		t.CronExpression = readCron(f.Need("cron_expression", `"0 9 * * 1-5"`))
		t.CronTimezone = readTimezone(f.Get("cron_timezone"))
		sum := sha256.Sum256([]byte(t.CronExpression + "\n" + t.CronTimezone))
		t.ID = fmt.Sprintf("cron:%x", sum[:4])
	case "message":
		own = []string{"topic"}
		t.Topic = readTopic(f.Need("topic", "prices"))
		t.ID = "message:" + t.Topic
	default:
		return t
	}
	for _, e := range n.Entries() {
		if f.Has(e.Key) && !slices.Contains(common, e.Key) && !slices.Contains(own, e.Key) {
			e.Value.Fail("does not apply to a %s trigger", t.Type).Hint("Its keys are %s.", strings.Join(own, ", "))
		}
	}
	if id := f.Get("id"); id.IsSet() {
		t.ID = readName(id)
	}
	return t
}

func (t *Trigger) readWebhook(f strictyaml.Fields) {
	t.WebhookPath = cmp.Or(f.Get("webhook_path").Text(), defaultWebhookPath)
	if !webhookPathPattern().MatchString(t.WebhookPath) {
		f.Get("webhook_path").Fail("cannot be %s", strictyaml.Quote(t.WebhookPath)).
			Hint(`Start it with "/" and leave out spaces, wildcards and the query, as in /pricing.`)
	}
	t.WebhookPath = path.Clean(t.WebhookPath)
	t.WebhookPort = f.Get("webhook_port").Int(defaultWebhookPort, 0, 65535)
	t.WebhookHost = cmp.Or(f.Get("webhook_host").Text(), defaultWebhookHost)
	addr, err := netip.ParseAddr(t.WebhookHost)
	if err != nil && !hostnamePattern().MatchString(t.WebhookHost) {
		f.Get("webhook_host").Fail("cannot be %s", strictyaml.Quote(t.WebhookHost)).
			Hint("Give the address to listen on, without a scheme or port, as in 127.0.0.1 or 0.0.0.0.")
	}

	checkTemplates(f.Get("thread"), "payload")
	t.Thread = f.Get("thread").Text()
	checkTemplates(f.Get("event_id"), "payload")
	t.EventID = f.Get("event_id").Text()
	if f.Get("event_id").IsSet() && !strings.Contains(t.EventID, "{{") {
		f.Get("event_id").Fail("is the same for every event, so only the first would run").Hint(`Write it as in "{{payload.update_id}}".`)
	}
	t.HMACSecret = readSecret(f.Get("hmac_secret"))
	if scheme := f.Get("signature_scheme"); scheme.IsSet() {
		f.Need("hmac_secret", `"${HOOK_SECRET}"`)
		refuseTheirValue(scheme, theirSchemes)
		if name := scheme.OneOf("", "generic", "github", "stripe", "slack", "standard"); name != "generic" {
			t.SignatureScheme = name
		}
	}
	if t.HMACSecret == "" && !addr.IsLoopback() && t.WebhookHost != "localhost" {
		f.Get("webhook_host").Warn("is open to the network with no hmac_secret, so anyone who reaches it can prompt the agent")
	}
	t.AnyUser = f.Get("any_user").Bool(false)
	t.Events = readEventTypes(f.Get("events"), t.SignatureScheme)
	t.Match = readPaths(f.Get("match"), node.JSON)
}

// IsEventType reports whether a name has the form of GitHub's types of event.
func IsEventType(name string) bool { return eventTypePattern().MatchString(name) }

func readEventTypes(n node, scheme string) []string {
	const most = 100
	if !n.IsSet() {
		return nil
	}
	if scheme != "github" {
		n.Fail("applies only with signature_scheme: github").Hint("Choose other senders' events with match, as in match: {type: charge.failed}.")
	}
	items := n.List()
	if len(items) == 0 || len(items) > most {
		n.Fail("must list 1 to %d types of event", most).Hint("Remove the key to take them all.")
	}
	var types []string
	for _, item := range items {
		name := item.Text()
		if !IsEventType(name) {
			item.Fail("cannot be %s", strictyaml.Quote(name)).Hint("Use GitHub's name, as in push or pull_request. Choose an action with match.")
		}
		types = append(types, name)
	}
	return types
}

// readPaths reads a mapping whose keys are dotted paths into a JSON value.
func readPaths[T any](n node, read func(node) T) map[string]T {
	for _, e := range n.Entries() {
		if slices.Contains(strings.Split(e.Key, "."), "") || strings.HasPrefix(e.Key, "$.") || strings.Contains(e.Key, "{{") {
			e.Value.Fail("is not a dotted path").Hint("Write keys joined by dots, as in data.object.status or items.0.id.")
		}
	}
	return readMap(n, read)
}

func readTopic(n node) string {
	topic := n.Text()
	if !topicPattern().MatchString(topic) {
		n.Fail("cannot be %s", strictyaml.Quote(topic)).
			Hint(`Use up to 128 letters, digits and "_.:/-", starting with a letter or digit.`)
	}
	return topic
}

// sundayAsSeven finds the 7 that cron and Temporal allow for Sunday, and the
// parser used for checking does not.
var sundayAsSeven = lazy.Regexp(`(^|[,-])7\b`)

// readCron admits only what Temporal Schedules can be made to run as cron does.
func readCron(n node) string {
	const hint = `Write five fields (minute, hour, day, month, weekday) as in "0 9 * * 1-5", or @hourly, @daily or "@every 90s".`
	fields := strings.Fields(n.Text())
	expression := strings.Join(fields, " ")
	if strings.Contains(expression, "TZ=") {
		n.Fail("names a time zone").Hint("Move it to cron_timezone.")
		return ""
	}
	if strings.Contains(expression, "?") {
		n.Fail(`holds "?"`).Hint(`Write "*" for any value.`)
		return ""
	}
	if every, ok := strings.CutPrefix(expression, "@every "); ok {
		if d, err := time.ParseDuration(every); err != nil || d < time.Second || d%time.Second != 0 {
			n.Fail("needs a whole number of seconds after @every, not %s", strictyaml.Quote(every)).Hint(hint)
		}
		return expression
	}
	if len(fields) == 5 {
		fields[4] = sundayAsSeven().ReplaceAllString(fields[4], "${1}6")
	}
	schedule, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		n.Fail("%s is not a cron expression: %v", strictyaml.Quote(expression), err).Hint(hint)
	} else if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		n.Fail("%s never fires", strictyaml.Quote(expression)).Hint("Check the day against the month.")
	}
	return expression
}

// Schedule returns when a cron trigger fires.
func (t Trigger) Schedule() crontab.Schedule {
	zone, err := time.LoadLocation(t.CronTimezone)
	if err != nil {
		zone = time.UTC
	}
	return crontab.Schedule{Expression: t.CronExpression, Zone: zone}
}

func readTimezone(n node) string {
	zone := cmp.Or(n.Text(), "UTC")
	// "Local" would mean the zone of whichever machine runs Temporal.
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" {
		n.Fail("%s is not a time zone", strictyaml.Quote(zone)).Hint("Use an IANA name, as in Europe/Berlin or UTC.")
	}
	return zone
}
