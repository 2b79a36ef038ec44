require("./visit.cjs")(async ({ page, check, click, sees }) => {
  await page.goto("/");
  await click("link", "Findings");
  await sees("60 in all");
  await check("findings");
  await click("link", "Next");
  await click("link", "Previous");

  await page.getByLabel("Team").selectOption("payments");
  await click("button", "Filter");
  await sees("20 in all");
  await page.getByLabel("All 20").check();
  await page.getByLabel("Why it is accepted").fill("It is being retired");
  await page.getByLabel("Until").fill("2020-01-31");
  await click("button", "Accept");
  await sees("has passed");
  await check("findings-refused");
  await page.getByLabel("Until").fill("2099-01-31");
  await click("button", "Accept");
  await sees("Findings changed: 20");

  await click("link", "20 accepted");
  await click("link", /^CVE-/);
  await sees("until 2099-01-31: It is being retired");
  await check("finding");
  await click("button", "Try again");
  await sees("another try was asked for");
  await page.setViewportSize({ width: 390, height: 800 });
  await page.goto("/findings");
  await check("findings-narrow");
});
